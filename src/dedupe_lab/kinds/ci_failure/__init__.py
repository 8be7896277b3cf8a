"""Failed CI jobs and tests."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from dedupe_lab.core.errors import FieldError
from dedupe_lab.core.model import Evidence, Record, digest
from dedupe_lab.kinds.base import Defaults, Kind, Profile
from dedupe_lab.kinds.ci_failure.causes import shows_no_cause
from dedupe_lab.kinds.ci_failure.comparison import compare_signatures
from dedupe_lab.kinds.ci_failure.prompt import build_prompt, join_sections
from dedupe_lab.kinds.ci_failure.signature import Signature, read_signature
from dedupe_lab.kinds.fields import Text, TextList, as_list, as_text
from dedupe_lab.kinds.link_odds import CI_FAILURES
from dedupe_lab.text.normalize import is_placeholder, shorten, slug
from dedupe_lab.text.style import Style

# Each section's share of the model's 256 tokens, counted in words and signs, which come to about 1.4 tokens each.
_SHARES = {"errors": 55, "steps": 20, "job": 8, "log": 70}
_LINE_KEYS = 6
_PIECE = re.compile(r"[A-Z]?[a-z]{1,9}|\S")


def _error_texts(value: Any) -> list[Any]:
    """An error is a string, or an annotation with a title and a message."""
    texts = []
    for error in as_list(value):
        if isinstance(error, dict):
            parts = {slug(name): text for name, text in error.items()}
            if parts.keys().isdisjoint({"title", "message"}):
                raise ValueError("holds an object with neither title nor message")
            error = ": ".join(as_text(parts[name]) for name in ("title", "message") if parts.get(name))
        texts.append(error)
    return texts


def _step_names(value: Any) -> list[Any]:
    return [step.get("name", step) if isinstance(step, dict) else step for step in as_list(value)]


def _log_text(value: Any) -> str:
    return as_text("\n".join(map(str, value)) if isinstance(value, list) else value)


class FailureFields(BaseModel):
    errors: Annotated[TextList, BeforeValidator(_error_texts)] = []
    failed_steps: Annotated[TextList, BeforeValidator(_step_names)] = []
    job: Text = ""
    workflow: Text = ""
    log: Annotated[str, BeforeValidator(_log_text)] = ""
    # For each line of a raw log's excerpt. They follow from the log, so they are no part of its meaning.
    cause_chances: Annotated[list[Annotated[float, Field(ge=0, le=1)]] | None, BeforeValidator(as_list)] = None
    # Likely lines of the steps that passed. They are shown to a diagnoser, and never compared.
    nearby_log: Text | None = None


class CiFailure(Kind[Signature]):
    name = "ci_failure"
    schema = FailureFields
    meaning_fields = ("errors", "failed_steps", "job", "workflow", "log")
    telltale_fields = frozenset({"errors", "failed_steps", "log"})
    defaults = Defaults(
        link_odds=CI_FAILURES, cosine_threshold=0.90, threshold=0.90, link_threshold=0.6, min_similarity=0.5
    )
    twins = "an identical failure"
    relies_on_vectors = False
    is_keyed_by_masked_text = True
    masking = "all"

    def complete(self, fields: dict[str, Any]) -> dict[str, Any]:
        if not (fields["errors"] or fields["log"] or fields["failed_steps"]):
            raise FieldError("errors", "is missing or blank, and so are failed_steps and log")
        return fields

    def canonical_text(self, record: Record, version: int) -> str:
        return build_prompt(record.fields)

    def full_text(self, record: Record) -> str:
        fields = record.fields
        log = fields["log"] if len(fields["log"]) <= 4000 else f"{fields['log'][:2000]}\n…\n{fields['log'][-2000:]}"
        return join_sections("\n".join(fields["errors"]), " → ".join(fields["failed_steps"]), fields, log)

    def whole_text(self, record: Record) -> str:
        fields = record.fields
        return join_sections("\n".join(fields["errors"]), " → ".join(fields["failed_steps"]), fields, fields["log"])

    def meaning_text(self, record: Record, version: int) -> str:
        return self.profile(record, version, None).text

    def title(self, record: Record) -> str:
        signature, fields = read_signature(record.fields), record.fields
        names = sorted({name for _, name in signature.tests})
        if signature.errors and not (names or "cause_chances" in fields):
            return shorten(signature.message, 160)
        said = signature.headline or "no cause is shown"
        where = names or ([] if signature.headline else fields["failed_steps"][:1])
        if where and where[0] not in said:
            said = f"{shorten(where[0], 70)}{f' and {len(where) - 1} more' if where[1:] else ''}: {said}"
        return shorten(said, 160)

    def is_placeholder(self, record: Record) -> bool:
        return all(
            map(is_placeholder, [*record.fields["errors"], *record.fields["failed_steps"], record.fields["log"]])
        )

    def profile(self, record: Record, version: int, style: Style | None) -> Profile[Signature]:
        """Programs print CI output, unless the user says that the errors are in a person's or a model's words."""
        signature = read_signature(record.fields, style == "prose")
        frames = [f"at {frame}" for frame in signature.frames[:4]]
        log = [line for line in signature.log_causes if line not in signature.errors] + frames
        tests = [f"{suite} {name}" for suite, name in sorted(signature.tests)]
        text = join_sections(
            _within(" | ".join(signature.errors), _SHARES["errors"]),
            _within(" → ".join(tests or sorted(signature.steps)), _SHARES["steps"]),
            {name: _within(record.fields[name], _SHARES["job"]) for name in ("job", "workflow")},
            _within("\n".join(log), _SHARES["log"] + (0 if signature.errors else _SHARES["errors"])),
        )
        keys = [f"suite {suite}" for suite, _ in sorted(signature.tests)[:3] if suite]
        keys += [f"test {name}" for _, name in sorted(signature.tests)[:3]]
        keys += [f"frame {frame}" for frame in signature.frames[:1]]
        # So that an old failure is found inside a new one. The longest lines are the least likely to be everyone's.
        longest = sorted(signature.cause_set.reported, key=lambda line: (-len(line), line))
        keys += [f"line {line}" for line in longest[:_LINE_KEYS]]
        keys += [f"cause {sorted(signature.cause_words)}", f"lines {sorted(signature.cause_set.reported)}"]
        text = text or build_prompt(record.fields)
        # Two failures that show no cause are not known to be one, even if they read the same.
        fingerprint = digest(record.id, record.fields) if shows_no_cause(record.fields) else digest(record.fields)
        return Profile(text, fingerprint, signature, tuple(keys), signature.values, style or "machine")

    def compare(self, ours: Signature, theirs: Signature, similarity: float) -> Evidence:
        return compare_signatures(ours, theirs, similarity)


def _within(text: str, pieces: int) -> str:
    for count, found in enumerate(_PIECE.finditer(text)):
        if count == pieces:
            return text[: found.start()].rstrip()
    return text
