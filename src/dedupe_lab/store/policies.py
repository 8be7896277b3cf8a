"""The store's policy, and every policy that it has decided with."""

from dedupe_lab.matching.policy import Policy
from dedupe_lab.store.database import Session


def current(session: Session) -> Policy | None:
    document = session.meta().get("policy")
    return Policy.model_validate_json(document) if document else None


def by_id(session: Session) -> dict[str, Policy]:
    rows = session.run("SELECT policy_id, document FROM policies")
    return {policy_id: Policy.model_validate_json(document) for policy_id, document in rows}


def adopt(session: Session, policy: Policy) -> None:
    session.set_meta("policy", policy.model_dump_json())
    if not session.value("SELECT count(*) FROM policies WHERE policy_id = $1", policy.id):
        session.insert("policies", [{"policy_id": policy.id, "document": policy.model_dump_json()}])
