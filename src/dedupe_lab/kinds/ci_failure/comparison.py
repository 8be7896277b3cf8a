"""Scores two CI failures. The failing test and the project's own frames count for more than shared error text."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Indel
from rapidfuzz.process import extractOne

from dedupe_lab.core.model import Conflict, Evidence
from dedupe_lab.kinds.ci_failure.lines import ERROR_LINE
from dedupe_lab.kinds.ci_failure.signature import Signature
from dedupe_lab.text.conflicts import first_difference, listed, rival_facts
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.passages import compare_passages
from dedupe_lab.text.values import SLOT
from dedupe_lab.text.words import overlap

Verdict = tuple[float, str, Conflict | None]

# A verdict's strength, around the default threshold of 0.90. Similarity orders the pairs within each.
SURE, _LIKELY, _POSSIBLE, _FAINT, _UNRELATED = 0.95, 0.90, 0.75, 0.62, 0.3
KNOWN_AND_NEW = "one known, one new"
_SAME_LINE = 0.6
_SAME_CAUSE = 0.7
_BARE_ASSERTION = re.compile(r"(?i)(?:\W*(?:assert\w*|expected|e|false|true|failed|none|is|not|to|be)\b)+\W*")
_FAILED_STATUS, _GOOD_STATUS = re.compile(r"(?<![\w.])[45][0-2]\d(?![\w.])"), re.compile(r"(?<![\w.])20[014](?![\w.])")
_ASSERTS = re.compile(r"(?i)\bassert|\bexpect")


def compare_signatures(ours: Signature, theirs: Signature, similarity: float) -> Evidence:
    if ours.prose and theirs.prose:
        return compare_passages(ours.prose, theirs.prose, similarity)
    signals = _signals(ours, theirs)
    judge = _judge_tests if ours.is_test_failure and theirs.is_test_failure else _judge_builds
    strength, basis, conflict = judge(ours, theirs, signals)
    if not conflict and (conflict := _other_circumstances(ours, theirs)):
        strength, basis = _POSSIBLE, ""
    conflicts = (*_rival_values(ours, theirs), *filter(None, [conflict]))
    if conflict and not conflicts[:-1]:
        if new := known_and_new(ours, theirs):
            strength, conflicts = max(strength, _POSSIBLE), (Conflict(KNOWN_AND_NEW, new, "(not there)", firm=False),)
        elif known_and_new(theirs, ours):
            strength = max(strength, _POSSIBLE)
    return Evidence(similarity, round(strength + 0.04 * max(similarity, 0), 6), conflicts, basis, signals)


def _other_circumstances(ours: Signature, theirs: Signature) -> Conflict | None:
    """What keeps two failures apart although they report the same causes."""
    if ours.retried and theirs.retried and overlap(ours.retried, theirs.retried) < _SAME_LINE:
        return Conflict("retried error", listed(ours.retried), listed(theirs.retried), firm=False)
    here, there = (frozenset(_FAILED_STATUS.findall(side.message)) for side in (ours, theirs))
    if here and there and here != there and _GOOD_STATUS.search(ours.message):
        return Conflict("asserted status", listed(here), listed(there), firm=False)
    if ours.cause_set.best_chance is None or theirs.cause_set.best_chance is None:
        return None
    # A job in which another test fails has another failure, whatever the two tests have in common.
    if ours.tests != theirs.tests:
        return _other_test(ours, theirs)
    is_vague = ours.cause_set.is_in_doubt and not ERROR_LINE.search(" ".join(ours.causes))
    if ours.steps != theirs.steps and (is_vague or len(ours.steps) > 1 or len(theirs.steps) > 1):
        return Conflict("failed step", listed(ours.steps), listed(theirs.steps), firm=False)
    return None


def _rival_values(ours: Signature, theirs: Signature) -> list[Conflict]:
    """Scripts pass an ordinary exit code on as they please, so it counts only against one that tells of a kill."""
    sides = (ours, theirs)
    ending = any(side.was_killed or not side.detail for side in sides)
    return rival_facts(*(side.facts | {("exit code", code) for code in side.exit_codes if ending} for side in sides))


def known_and_new(ours: Signature, theirs: Signature) -> str:
    """What this failure adds, if it has all of the other's causes and tests."""
    if not (theirs.detail or theirs.tests) or not theirs.tests <= ours.tests or _lines_only(theirs, ours):
        return ""
    if ours.tests != theirs.tests:
        return _tests_only(ours, theirs)
    return _first(added).replace(SLOT, "…") if (added := _lines_only(ours, theirs)) else ""


def all_seen(ours: Signature, earlier: Sequence[Signature]) -> list[int]:
    """The places of the earlier failures, if any, that between them had all of this one's causes and tests."""
    alike = [at for at, one in enumerate(earlier) if ours.summary <= one.summary or one.summary <= ours.summary]
    if wider := [at for at in alike if ours.steps <= earlier[at].steps and known_and_new(earlier[at], ours)]:
        return wider
    parts = [at for at in alike if known_and_new(ours, earlier[at])]
    unseen = [set(_lines_only(ours, earlier[at])) for at in parts]
    tests, steps = (frozenset().union(*(getattr(earlier[at], name) for at in parts)) for name in ("tests", "steps"))
    return parts if parts and not set.intersection(*unseen) and (ours.tests, ours.steps) == (tests, steps) else []


def _signals(ours: Signature, theirs: Signature) -> dict[str, float]:
    names, their_names = ({name for _, name in side.tests} for side in (ours, theirs))
    suites, their_suites = ({suite for suite, _ in side.tests if suite} for side in (ours, theirs))
    origin, their_origin = ours.origin, theirs.origin
    telling = min(ours.detail, theirs.detail) >= 2
    signals = {
        "cause": _alike(ours.cause_words, theirs.cause_words),
        "log": _alike(ours.log_words, theirs.log_words),
        "same message": ours.statements == theirs.statements,
        "same masked message": _are_twins(ours, theirs),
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


def _are_twins(ours: Signature, theirs: Signature) -> bool:
    """The lines that report the cause are the same, in any order. A failure with no log is known by its errors."""
    if bool(ours.log_causes) == bool(theirs.log_causes):
        return not (_lines_only(ours, theirs) or _lines_only(theirs, ours))
    return ours.cause_templates == theirs.cause_templates


def _lines_only(ours: Signature, theirs: Signature) -> list[str]:
    return ours.cause_set.beyond(theirs.cause_set)


def _alike(ours: frozenset[str], theirs: frozenset[str]) -> float:
    return 1.0 if ours == theirs else overlap(ours, theirs)


def _judge_tests(ours: Signature, theirs: Signature, signals: dict[str, float]) -> Verdict:
    """Unrelated bugs share error text all the time, so the text counts only with a shared test, suite or frame."""
    same_text = signals["same masked message"]
    says_something = " " in ours.message and not _BARE_ASSERTION.fullmatch(ours.message)
    like_names = signals["test names"] >= 0.5 and bool(ours.message)
    if signals["same test"] and ours.tests != theirs.tests:
        return _POSSIBLE, "", _other_test(ours, theirs)
    if len(ours.tests) > 1 and ours.tests == theirs.tests and same_text:
        return SURE, "the same tests fail alike", None
    if signals["same throwing function"]:
        if same_text and signals["same test"]:
            return SURE, f"same test and error, thrown in {ours.origin}", None
        # Between other tests a moved line means other code, and one function often throws for many bugs.
        if same_text and (signals["same throwing line"] or (signals["same message"] and not signals["same suite"])):
            return SURE, f"same error, thrown in {ours.origin}", None
    elif signals["same test name"] and not signals["same test"] and same_text:
        # Any two classes may have a testEquals, so a one-word name needs more behind it.
        if len(ours.test_words) > 1 or signals["telling message"] or signals["same test line"]:
            return _LIKELY, "the same test fails alike in two suites", None
    elif not (ours.origin and theirs.origin):
        if same_text and (signals["same test line"] or (signals["same test"] and signals["same message"])):
            return (
                SURE,
                "the same assertion fails" if _ASSERTS.search(ours.message) else "the same test fails alike",
                None,
            )
        if (
            signals["same suite"]
            and not signals["same test"]
            and same_text
            and signals["same message"]
            and (says_something or like_names)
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
        return Conflict("thrown in", str(ours.origin), str(theirs.origin), firm=False)
    if not signals["same test"] and signals["same masked message"]:
        return _other_test(ours, theirs)
    if ours.message == theirs.message and not signals["same masked message"]:
        return _other_line(ours, theirs)
    return Conflict("error", shorten(ours.message, 80), shorten(theirs.message, 80), firm=False)


def _other_test(ours: Signature, theirs: Signature) -> Conflict:
    return Conflict("failing test", _tests_only(ours, theirs), _tests_only(theirs, ours), firm=False)


def _tests_only(ours: Signature, theirs: Signature) -> str:
    return listed("::".join(filter(None, test)) for test in ours.tests - theirs.tests)


def _judge_builds(ours: Signature, theirs: Signature, signals: dict[str, float]) -> Verdict:
    """The lines that report the cause must be twins, in any order. The same "exit code 1" says nothing."""
    if not (ours.detail and theirs.detail):
        alike = signals["same step"] and signals["same job"] and signals["same masked message"]
        here, there = (_first(side.causes if side.detail else ()) for side in (ours, theirs))
        return (
            _FAINT if alike else _UNRELATED,
            "",
            Conflict("cause", here, "none there either" if here == there else there, firm=False),
        )
    if signals["same masked message"]:
        # One broken import fails any number of tests, but two assertions that read alike are still two.
        if ours.tests and theirs.tests and ours.tests != theirs.tests and _ASSERTS.search(" ".join(ours.causes)):
            return _POSSIBLE, "", _other_test(ours, theirs)
        if (
            (ours.is_wrapped or theirs.is_wrapped)
            and ours.origin
            and theirs.origin
            and not signals["same throwing function"]
        ):
            return _POSSIBLE, "", _difference(ours, theirs, signals)
        return SURE, "the same error lines", None
    both_logged = ours.log_causes and theirs.log_causes
    shared = min(signals["cause"], signals["log"] + 0.2) if both_logged else signals["cause"]
    strength = _POSSIBLE + 0.1 * shared if shared >= _SAME_CAUSE else _UNRELATED + shared * 0.55
    return strength, f"error lines {shared:.0%} alike", _other_line(ours, theirs)


def _first(lines: Sequence[str]) -> str:
    return shorten(lines[0], 80) if lines else "none reported"


def _other_line(ours: Signature, theirs: Signature) -> Conflict:
    """One message with another name in it, such as a missing module, or else a line that only one failure has."""
    here, there = _lines_only(ours, theirs), _lines_only(theirs, ours)
    if here and (closest := extractOne(here[0], there, scorer=Indel.normalized_similarity, score_cutoff=_SAME_LINE)):
        return first_difference("error", here[0], closest[0])
    return Conflict("cause", _first(here).replace(SLOT, "…"), _first(there).replace(SLOT, "…"), firm=False)
