"""Scores two scenarios. A title states the intent, and the steps must bear it out."""

from rapidfuzz.distance import Indel

from dedupe_lab.core.model import Evidence
from dedupe_lab.kinds.test_case.behaviour import Behaviour, Step
from dedupe_lab.kinds.test_case.conflicts import rival_features, scenario_conflicts
from dedupe_lab.text.alignment import unmatched
from dedupe_lab.text.words import overlap

# Scores are laid out around the default threshold: at the bar that its case sets, a pair scores exactly this.
MERGE = 0.85
LINK = 0.6
# How alike the steps of two scenarios with one title must be: with as many assertions, and when one asserts more.
_BARS = {
    "same title and feature": (0.3, 0.6),
    "same title and feature, no Background": (0.7, 0.7),
    "same title, feature and step wording": (0.7, 0.7),
    # Scenarios under one Background may stand side by side, where their author meant them to differ.
    "same title, feature and Background": (0.85, 0.9),
    "same title in a renamed feature": (0.92, 0.92),
    "same title in another feature": (0.96, 0.96),
}
# How alike the Backgrounds must be: in a renamed feature, and under identical steps with two titles or one.
_SAME_BACKGROUND = 0.7
_UNDER_SAME_STEPS = (0.9, 0.5)


def compare_behaviour(ours: Behaviour, theirs: Behaviour, similarity: float) -> Evidence:
    alike = {name: Indel.normalized_similarity(words, theirs.parts[name]) for name, words in ours.parts.items()}
    same_title = bool(ours.title_key) and ours.title_key == theirs.title_key
    same_feature = ours.feature_key == theirs.feature_key
    same_steps = ours.body_hash == theirs.body_hash
    siblings = same_feature and alike["background"] == 1
    signals = {
        **alike,
        "title": 1.0 if same_title else overlap(ours.title.content, theirs.title.content),
        "feature": 1.0 if same_feature else overlap(ours.feature.content, theirs.feature.content),
        "same title": float(same_title),
        "same feature": float(same_feature),
        "same title and feature": float(same_title and same_feature),
        "same steps": float(same_steps),
        "same steps and feature": float(same_steps and same_feature),
        "side by side": float(siblings),
        "same title side by side": float(siblings and same_title),
        "title carried into steps": float(_title_carried_into_steps(ours, theirs)),
        "no background": float(not (ours.background or theirs.background)),
        "one background": float(bool(ours.background) != bool(theirs.background)),
        "same step wording": float([step.template for step in ours.steps] == [step.template for step in theirs.steps]),
        "other example data only": float(
            _shape(ours.steps) == _shape(theirs.steps)
            or _shape(ours.background + ours.steps) == _shape(theirs.background + theirs.steps)
        ),
        "rival features": float(rival_features(ours, theirs)),
        "extra assertions": float(len(ours.assertions) != len(theirs.assertions)),
        "values": overlap(ours.values, theirs.values) if ours.values or theirs.values else 1.0,
    }
    score, basis = _score(signals, similarity)
    conflicts = tuple(scenario_conflicts(ours, theirs)) if score >= LINK - 0.1 else ()
    return Evidence(similarity, round(score, 6), conflicts, basis, signals)


def _score(signals: dict[str, float], similarity: float) -> tuple[float, str]:
    steps, background = signals["steps"], signals["background"]
    # A different assertion counts twice; a matching one does not make up for a different flow.
    flow = min(steps, (steps + signals["assertion"]) / 2)
    if signals["same steps"] and (signals["same feature"] or background == 1):
        return _around_bar(
            background, _UNDER_SAME_STEPS[bool(signals["same title"])]
        ), f"same steps, Background {background:.0%} alike"
    if signals["same title"]:
        return _score_under_one_title(signals, flow)
    likeness = 0.15 * signals["title"] + 0.3 * steps + 0.15 * signals["assertion"] + 0.15 * signals["values"]
    likeness += 0.25 * signals["feature"] - 0.2 * signals["title carried into steps"] - 0.08 * signals["side by side"]
    likeness = max(likeness, 0.85 * signals["same steps"])
    return 0.8 * likeness, f"titles {signals['title']:.0%} alike, steps {steps:.0%} alike"


def _score_under_one_title(signals: dict[str, float], flow: float) -> tuple[float, str]:
    background = signals["background"]
    if signals["side by side"] and signals["same step wording"]:
        case = "same title, feature and step wording"
    elif signals["side by side"]:
        case = (
            "same title and feature, no Background"
            if signals["no background"]
            else "same title, feature and Background"
        )
    elif signals["same feature"]:
        case = "same title and feature"
    else:
        case = "same title in another feature" if signals["rival features"] else "same title in a renamed feature"
        if signals["other example data only"] and (background == 1 or signals["one background"]):
            return MERGE + 0.05 * flow, f"{case}, and the same steps but for example data"
        needed = _BARS[case][0] if signals["rival features"] else _SAME_BACKGROUND
        if background < needed and not signals["one background"]:
            return _around_bar(min(flow, background), _BARS[case][0]), f"{case}, Background {background:.0%} alike"
    more = ", but one asserts more" if signals["extra assertions"] else ""
    return _around_bar(flow, _BARS[case][bool(more)]), f"{case}{more}, steps {flow:.0%} alike"


def _shape(steps: tuple[Step, ...]) -> list[tuple[str, str]]:
    return [(step.template, step.argument) for step in steps]


def _around_bar(value: float, bar: float) -> float:
    if value >= bar:
        return MERGE + 0.14 * (value - bar) / (1 - bar)
    return MERGE - 0.005 - 0.2 * (bar - value) / bar


def _title_carried_into_steps(ours: Behaviour, theirs: Behaviour) -> bool:
    """A word that sets one title apart also sets its steps apart, so the titles differ on purpose."""
    return any(
        not unmatched(one.title, other.title).isdisjoint(one.vocabulary - other.vocabulary)
        for one, other in ((ours, theirs), (theirs, ours))
    )
