"""Chooses a policy from the settings, and reads and writes policy files."""

import base64
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Base64Bytes, ValidationError

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.core.logs import log
from dedupe_lab.core.messages import option
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.settings import BUILTIN_POLICIES, DEFAULT_MODEL, FAST_MODEL, OWN_RULES, Settings
from dedupe_lab.embedding import adapters
from dedupe_lab.embedding.encoder import model_name
from dedupe_lab.embedding.identity import model_checksum
from dedupe_lab.embedding.static import static_folder
from dedupe_lab.kinds.base import Kind
from dedupe_lab.kinds.registry import kind_named
from dedupe_lab.matching.policy import POLICY_FORMAT, UNRELIABLE, Judge, Policy, builtin_policy, check_fit
from dedupe_lab.workflows.judges.choosing import judge_name

_GUARDED_ONLY = (*OWN_RULES, "judge")
_WEIGHTS = "adapter_weights"
# For prose, chosen on the held-out families. Under these bars, too few of a static model's links are right to be shown.
# More candidates changed next to no decision.
_STATIC_BARS = {"link_threshold": 0.75, "min_similarity": 0.7, "candidates": 4}
_FAST_BARS = {"threshold": 0.8, "link_threshold": 0.65, "min_similarity": 0.6, "candidates": 4}


class _PolicyFile(Policy):
    """A policy with the adapter that `train` made for it, so that one file is all there is to pass on."""

    adapter_weights: Base64Bytes | None = None


def choose_policy(kind: Kind[Any], settings: Settings, stored: Policy | None = None) -> Policy:
    """The policy that the settings ask for. What they leave out comes from the store's policy, or the defaults."""
    named = settings.policy.strip() if settings.policy else None
    saved = read_policy(Path(named)) if named and _is_file(named) else None
    policy = saved or (stored if named is None else None) or _builtin((named or "guarded").lower(), kind, stored)
    given = _overrides(settings, policy)
    # A model that is named is used as it is, unless it is the one that a store or a policy file already has.
    if "model" in given and not ((saved or stored) and given["model"] == policy.model):
        given |= {"adapter": None, "resting_adapter": None, "trained_on": None}
    if not saved and given.get("model", policy.model) != policy.model:
        policy = _with_bars_for(given["model"], policy, kind, policy.model)
    policy = check_fit(policy.changed(**given), kind)
    policy = policy.as_run(kind, model_checksum(policy.model))
    if saved and _is_outdated(saved, policy) and not (stored and stored.id == policy.id):
        _warn_once(
            "policy_outdated",
            f"{named} was made with earlier rules or other model files. It now decides as {policy.id}, and no bound "
            "measured for it is to be relied on; run `dedupe-lab calibrate` again",
        )
    elif saved and saved.calibration and not saved.calibration.get("promise"):
        _warn_once("certificate_outdated", f"{named}: {UNRELIABLE}")
    return policy


def _is_file(named: str) -> bool:
    """Before there was a fast policy, that name could only mean a file."""
    return named.lower() not in BUILTIN_POLICIES or (named.lower() == "fast" and Path(named).is_file())


def _builtin(name: str, kind: Kind[Any], stored: Policy | None) -> Policy:
    """A store keeps its encoder when it goes to another built-in policy, unless that is the fast one."""
    policy = builtin_policy(name, kind, stored.model if stored else DEFAULT_MODEL)
    policy = _with_bars_for(policy.model, policy, kind, DEFAULT_MODEL)
    if stored is None:
        return with_default_adapter(policy, kind)
    kept = stored.adapter or stored.resting_adapter if policy.model == stored.model else None
    return (
        policy.changed(resting_adapter=kept) if name == "cosine" else policy.changed(adapter=kept, judge=stored.judge)
    )


def _with_bars_for(model: str, policy: Policy, kind: Kind[Any], earlier_model: str) -> Policy:
    """The built-in bars follow the model. Those that a user or a calibration set stay."""
    if policy.rule == "cosine" or policy.calibration or policy.scorer or not kind.defaults.is_tuned:
        return policy
    before, now = (_bars(one, kind) for one in (earlier_model, model))
    return policy.changed(**{name: now[name] for name in now if getattr(policy, name) == before[name]})


def _bars(model: str, kind: Kind[Any]) -> dict[str, float]:
    own = {name: getattr(kind.defaults, name) for name in _FAST_BARS}
    return _FAST_BARS if model == FAST_MODEL else own | _STATIC_BARS if static_folder(model) else own


def with_default_adapter(policy: Policy, kind: Kind[Any]) -> Policy:
    is_tuned = kind.defaults.is_tuned and policy.rule == "guarded" and policy.model == DEFAULT_MODEL
    return policy.changed(adapter=adapters.default_adapter() if is_tuned else None)


def _overrides(settings: Settings, policy: Policy) -> dict[str, Any]:
    given = settings.model_dump(include={"threshold", "text_version", "model", *OWN_RULES}, exclude_none=True)
    if "model" in given:
        given["model"] = model_name(given["model"])
    if given.get("text_style") == "auto":
        given["text_style"] = None
    if settings.judge:
        name = judge_name(settings)
        given["judge"] = policy.judge if policy.judge and policy.judge.name == name else name and Judge(name=name)
    elif settings.judge_model and not policy.judge:
        _warn_once("judge_unused", f"judge_model is set, but no judge is asked without {option('judge', 'llm')}")
    if policy.rule == "guarded":
        return given
    if unused := [name for name in _GUARDED_ONLY if given.get(name) or getattr(policy, name)]:
        _warn_once("rules_unused", f"the cosine policy compares vectors alone, so it ignores {', '.join(unused)}")
    return {name: value for name, value in given.items() if name not in _GUARDED_ONLY}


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
        raise InputError(f'policy "{path}" is not guarded, fast, cosine or a file that exists')
    with reading(path):
        text = path.read_text("utf-8-sig")
    try:
        document = _PolicyFile.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"{path}{_fault(error)}") from None
    policy = Policy(**document.model_dump(exclude={_WEIGHTS}))
    if policy.adapter and policy.model != DEFAULT_MODEL:
        raise InputError(f"{path}: an adapter fits only {DEFAULT_MODEL}; remove the adapter, or restore the model")
    if document.adapter_weights and adapters.remember(document.adapter_weights) != policy.adapter:
        raise InputError(f"{path}: {_WEIGHTS} are not those of adapter {policy.adapter}; the file is damaged")
    if policy.adapter and not (document.adapter_weights or adapters.is_shipped(policy.adapter)):
        raise InputError(
            f"{path}: adapter {policy.adapter} is neither in the file nor in this release; use the whole file that "
            "`train` wrote, or upgrade dedupe-lab"
        )
    if policy.calibration and policy.calibration.get("policy_id", policy.id) != policy.id:
        return policy.model_copy(update={"calibration": None})
    return policy


def _fault(error: ValidationError) -> str:
    given = next((problem["input"] for problem in error.errors() if problem["loc"] == ("format",)), None)
    if isinstance(given, int) and given > POLICY_FORMAT:
        return f" has format {given}, and this release reads up to {POLICY_FORMAT}; upgrade dedupe-lab"
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    if first["type"] == "value_error":
        return f", {field}: {first['ctx']['error']}"
    return f": not a policy file: {field} {first['msg'].lower()}".replace("  ", " ")


def write_policy(policy: Policy, path: Path, writer: Writer) -> None:
    document = policy.model_dump(mode="json", exclude_none=True)
    if policy.adapter and not adapters.is_shipped(policy.adapter):
        document[_WEIGHTS] = base64.b64encode(adapters.bytes_of(policy.adapter)).decode()
    writer.write_text(path, json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def policy_writer(command: str, force: bool, sources: Sequence[Path] = ()) -> Writer:
    """For `calibrate` or `train`. The policy that a run starts from may be its own earlier output."""

    def recognizes(path: Path) -> bool:
        policy = read_policy(path)
        if policy.calibration:
            # Format 1 kept no id beside the bound, but its threshold is what people edit.
            return command == "calibrate" and policy.calibration.get("threshold") == policy.threshold
        # Training with no gain writes the policy that it started from, and the default holds none of a user's work.
        return command == "train" and (policy.name == "trained" or _is_default(policy))

    return Writer(command, recognizes, force, sources)


def _is_default(policy: Policy) -> bool:
    # Unlike `Settings()`, this takes nothing from the environment.
    return policy.id == choose_policy(kind_named(policy.kind), Settings.model_construct()).id
