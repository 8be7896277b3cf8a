"""Scores two CI failures. The failing test and the project's own frames count for more than shared error text."""

from collections.abc import Sequence

from rapidfuzz.distance import Indel
from rapidfuzz.process import extractOne

from dedupe_lab.core.model import Conflict, Evidence
from dedupe_lab.kinds.base import rival_facts
from dedupe_lab.kinds.ci_failure.signature import Signature, words_of
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.words import overlap

Verdict = tuple[float, str, Conflict | None]

# A verdict's strength, around the default threshold of 0.90. Similarity orders the pairs within each.
_SURE, _LIKELY, _POSSIBLE, _FAINT, _UNRELATED = 0.95, 0.90, 0.75, 0.62, 0.3
_SAME_LINE = 0.6
_SAME_CAUSE = 0.7


def compare_signatures(ours: Signature, theirs: Signature, similarity: float) -> Evidence:
    signals = _signals(ours, theirs)
    judge = _judge_tests if ours.is_test_failure and theirs.is_test_failure else _judge_builds
    strength, basis, conflict = judge(ours, theirs, signals)
    conflicts = (*rival_facts(ours.facts, theirs.facts), *filter(None, [conflict]))
    return Evidence(similarity, round(strength + 0.04 * max(similarity, 0), 6), conflicts, basis, signals)


def _signals(ours: Signature, theirs: Signature) -> dict[str, float]:
    names, their_names = ({name for _, name in side.tests} for side in (ours, theirs))
    suites, their_suites = ({suite for suite, _ in side.tests if suite} for side in (ours, theirs))
    origin, their_origin = ours.origin, theirs.origin
    telling = min(ours.detail, theirs.detail) >= 2
    signals = {
        "cause": _alike(ours.cause_words, theirs.cause_words),
        "log": _alike(ours.log_words, theirs.log_words),
        "same message": ours.message == theirs.message,
        "same masked message": ours.cause_words == theirs.cause_words
        or (telling and _one_holds_the_other(ours, theirs)),
        "telling message": telling,
        "same exception": ours.exceptions <= theirs.exceptions or theirs.exceptions <= ours.exceptions,
        "same test": not ours.tests.isdisjoint(theirs.tests),
        "same test name": not names.isdisjoint(their_names),
        "same suite": not suites.isdisjoint(their_suites),
        "test names": overlap(ours.test_words, theirs.test_words),
        "suite names": overlap(ours.suite_words, theirs.suite_words),
        "thrown by project code": bool(origin or their_origin),
        "same throwing function": bool(origin) and str(origin) == str(their_origin),
        "same throwing line": bool(origin) and origin == their_origin,
        "same test line": bool(ours.site) and ours.site == theirs.site,
        "frames": overlap(ours.frame_names, theirs.frame_names),
        "same step": ours.steps == theirs.steps,
        "same job": ours.job == theirs.job,
    }
    return {name: float(value) for name, value in signals.items()}


def _one_holds_the_other(ours: Signature, theirs: Signature) -> bool:
    return set(ours.causes) <= set(theirs.causes) or set(theirs.causes) <= set(ours.causes)


def _alike(ours: frozenset[str], theirs: frozenset[str]) -> float:
    return 1.0 if ours == theirs else overlap(ours, theirs)


def _judge_tests(ours: Signature, theirs: Signature, signals: dict[str, float]) -> Verdict:
    """Unrelated bugs share error text all the time, so the text counts only with a shared test, suite or frame."""
    same_text = signals["same masked message"]
    like_text = signals["same exception"] and signals["cause"] > 0.7
    says_something = " " in ours.message
    like_names = signals["test names"] >= 0.5
    if signals["same throwing function"]:
        if same_text and signals["same test"]:
            return _SURE, f"same test and error, thrown in {ours.origin}", None
        # Between other tests a moved line means other code, and one function often throws for many bugs.
        if same_text and (signals["same throwing line"] or (signals["same message"] and not signals["same suite"])):
            return _SURE, f"same error, thrown in {ours.origin}", None
    elif signals["same test name"] and not signals["same test"] and like_text:
        # Any two classes may have a testEquals, so a one-word name needs more behind it.
        if len(ours.test_words) > 1 or signals["telling message"] or signals["same test line"]:
            return _LIKELY, "the same test fails alike in two suites", None
    elif not (ours.origin and theirs.origin):
        if same_text and (signals["same test line"] or (signals["same test"] and signals["same message"])):
            return _SURE, "the same assertion fails", None
        if (
            signals["same suite"]
            and not signals["same test"]
            and ((signals["same message"] and says_something) or (same_text and like_names))
        ):
            return _LIKELY, "same error in one suite", None
    return _relatedness(signals), "", _difference(ours, theirs, signals)


def _relatedness(signals: dict[str, float]) -> float:
    like_text = signals["cause"] > 0.7
    if signals["test names"] >= 0.5 and not signals["same test"] and (signals["same suite"] or like_text):
        return _POSSIBLE
    if signals["same test"] and like_text:
        return _POSSIBLE
    if signals["same throwing function"] and like_text and (signals["same throwing line"] or signals["same suite"]):
        return _POSSIBLE
    if signals["same message"] and (
        signals["telling message"] or signals["same suite"] or signals["suite names"] >= 0.5
    ):
        return _FAINT
    return _UNRELATED + 0.1 * (signals["same suite"] + signals["same test"] + signals["suite names"] * 0.5)


def _difference(ours: Signature, theirs: Signature, signals: dict[str, float]) -> Conflict:
    if ours.origin and theirs.origin and not signals["same throwing function"]:
        return Conflict("thrown in", str(ours.origin), str(theirs.origin))
    if not signals["same test"] and signals["same masked message"]:
        return Conflict("failing test", *("::".join(filter(None, min(side.tests))) for side in (ours, theirs)))
    return Conflict("error", shorten(ours.message, 80), shorten(theirs.message, 80))


def _judge_builds(ours: Signature, theirs: Signature, signals: dict[str, float]) -> Verdict:
    """The lines that report the cause must agree. The same "exit code 1" says nothing."""
    shared = signals["cause"]
    if ours.log_causes and theirs.log_causes:
        shared = min(shared, signals["log"] + (0.2 if min(ours.detail, theirs.detail) > 4 else 0))
    basis = f"error lines {shared:.0%} alike"
    if not (ours.detail and theirs.detail):
        strength = (
            _FAINT if signals["same step"] and signals["same job"] and signals["same masked message"] else _UNRELATED
        )
        return strength, "", Conflict("cause", *(_first(side.causes if side.detail else ()) for side in (ours, theirs)))
    if shared < _SAME_CAUSE:
        only = (
            [line for line in a.causes + a.log_causes if line not in b.causes + b.log_causes]
            for a, b in ((ours, theirs), (theirs, ours))
        )
        return _UNRELATED + shared * 0.55, basis, Conflict("cause", *map(_first, only))
    if rival := _rival_line(ours, theirs):
        return _POSSIBLE + 0.1 * shared, basis, rival
    return _LIKELY + (_SURE - _LIKELY) * (shared - _SAME_CAUSE) / (1 - _SAME_CAUSE), basis, None


def _first(lines: Sequence[str]) -> str:
    return shorten(lines[0], 80) if lines else "none reported"


def _rival_line(ours: Signature, theirs: Signature) -> Conflict | None:
    """One message with another name in it: cannot find module A, cannot find module B."""
    our_words, their_words = ours.cause_words | ours.log_words, theirs.cause_words | theirs.log_words
    spare = [line for line in theirs.causes + theirs.log_causes if words_of((line,)) - our_words]
    for line in (ours.causes + ours.log_causes) if spare else ():
        only_ours = words_of((line,)) - their_words
        closest = (
            extractOne(line, spare, scorer=Indel.normalized_similarity, score_cutoff=_SAME_LINE) if only_ours else None
        )
        if closest:
            only_theirs = words_of((closest[0],)) - our_words
            return Conflict("error", *(shorten(" ".join(sorted(only)), 80) for only in (only_ours, only_theirs)))
    return None
