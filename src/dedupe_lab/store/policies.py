"""The store's policy, and every policy that it has decided with."""

from dedupe_lab.embedding import adapters
from dedupe_lab.matching.policy import Policy
from dedupe_lab.store.database import Session


def current(session: Session) -> Policy | None:
    document = session.meta().get("policy")
    policy = Policy.model_validate_json(document) if document else None
    adapter = policy and (policy.adapter or policy.resting_adapter)
    if adapter and not adapters.is_at_hand(adapter):
        for weights in session.column("SELECT weights FROM adapters WHERE adapter = $1", adapter):
            adapters.remember(bytes(weights))
    return policy


def by_id(session: Session) -> dict[str, Policy]:
    rows = session.run("SELECT policy_id, document FROM policies")
    return {policy_id: Policy.model_validate_json(document) for policy_id, document in rows}


def adopt(session: Session, policy: Policy) -> None:
    session.set_meta("policy", policy.model_dump_json())
    if not session.value("SELECT count(*) FROM policies WHERE policy_id = $1", policy.id):
        session.insert("policies", [{"policy_id": policy.id, "document": policy.model_dump_json()}])
    # The store must go on working after the policy file is gone, and on other machines.
    own = policy.adapter if policy.adapter and not adapters.is_shipped(policy.adapter) else None
    if own and not session.value("SELECT count(*) FROM adapters WHERE adapter = $1", own):
        session.insert("adapters", [{"adapter": own, "weights": adapters.bytes_of(own)}])
