"""Chooses a policy from the settings, and reads and writes policy files."""

from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading, write_text
from dedupe_lab.core.logs import log
from dedupe_lab.core.settings import OWN_RULES, Settings
from dedupe_lab.embedding.encoder import model_name
from dedupe_lab.embedding.identity import model_checksum
from dedupe_lab.kinds.base import Kind
from dedupe_lab.matching.policy import POLICY_FORMAT, RULES, Policy, builtin_policy, check_fit


def choose_policy(kind: Kind[Any], settings: Settings, stored: Policy | None = None) -> Policy:
    """The policy that the settings ask for. What they leave out comes from the store's policy, or the defaults."""
    named = settings.policy.strip() if settings.policy else None
    saved = read_policy(Path(named)) if named and named.lower() not in RULES else None
    if named is None:
        policy = stored or builtin_policy("guarded", kind, model_name(None))
    else:
        policy = saved or builtin_policy(named.lower(), kind, stored.model if stored else model_name(None))
    policy = check_fit(policy.changed(**_overrides(settings, policy)), kind)
    policy = policy.as_run(kind, model_checksum(policy.model))
    if saved and _is_outdated(saved, policy) and not (stored and stored.id == policy.id):
        _warn_once(
            "policy_outdated",
            f"{named} was made with earlier rules or other model files. It now decides as {policy.id}, and no bound "
            "measured for it holds; run `dedupe-lab calibrate` again",
        )
    return policy


def _overrides(settings: Settings, policy: Policy) -> dict[str, Any]:
    given = settings.model_dump(include={"threshold", "text_version", "model", *OWN_RULES}, exclude_none=True)
    if "model" in given:
        given["model"] = model_name(given["model"])
    if given.get("text_style") == "auto":
        given["text_style"] = None
    if policy.rule == "guarded":
        return given
    if unused := [name for name in OWN_RULES if given.get(name) or getattr(policy, name)]:
        _warn_once("rules_unused", f"the cosine policy compares vectors alone, so it ignores {', '.join(unused)}")
    return {name: value for name, value in given.items() if name not in OWN_RULES}


def _is_outdated(saved: Policy, now: Policy) -> bool:
    """A file written by hand names no revision, and claims nothing."""
    was_made = saved.format == 1 or saved.rules_revision or saved.model_checksum
    other_files = saved.model == now.model and saved.model_checksum != now.model_checksum
    return bool(was_made) and (saved.rules_revision != now.rules_revision or other_files)


@cache
def _warn_once(event: str, message: str) -> None:
    log.warning(event, message=message)


def read_policy(path: Path) -> Policy:
    """A bound that was measured for another policy, as after an edit by hand, is left out."""
    if not path.exists():
        raise InputError(f'policy "{path}" is not guarded, cosine or a file that exists')
    with reading(path):
        text = path.read_text("utf-8-sig")
    try:
        policy = Policy.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"{path}{_fault(error)}") from None
    if policy.calibration and policy.calibration.get("policy_id", policy.id) != policy.id:
        return policy.model_copy(update={"calibration": None})
    return policy


def _fault(error: ValidationError) -> str:
    if newer := next((problem for problem in error.errors() if problem["loc"] == ("format",)), None):
        return f" has format {newer['input']}, and this release reads up to {POLICY_FORMAT}; upgrade dedupe-lab"
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    if first["type"] == "value_error":
        return f", {field}: {first['ctx']['error']}"
    return f": not a policy file: {field} {first['msg'].lower()}".replace("  ", " ")


def write_policy(policy: Policy, path: Path) -> None:
    write_text(path, policy.model_dump_json(indent=2, exclude_none=True) + "\n")
