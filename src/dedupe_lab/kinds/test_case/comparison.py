"""Scores two scenarios. A title states the intent, and the steps must bear it out."""

from rapidfuzz.distance import Indel

from dedupe_lab.kinds.test_case.behaviour import Behaviour
from dedupe_lab.kinds.test_case.conflicts import rival_features, scenario_conflicts
from dedupe_lab.model import Evidence
from dedupe_lab.text.alignment import unmatched
from dedupe_lab.text.words import overlap

# Scores are laid out around the default threshold: at the bar that its case sets, a pair scores exactly this.
MERGE = 0.85
LINK = 0.6
# How alike the steps of two scenarios with one title must be.
_IN_ONE_FEATURE = 0.3
_SIDE_BY_SIDE = 0.7
_IN_RENAMED_FEATURE = 0.85
_IN_RIVAL_FEATURE = 0.96
_WITH_EXTRA_ASSERTIONS = 0.9


def compare_behaviour(ours: Behaviour, theirs: Behaviour, similarity: float) -> Evidence:
    alike = {name: Indel.normalized_similarity(words, theirs.parts[name]) for name, words in ours.parts.items()}
    same_title = bool(ours.title_key) and ours.title_key == theirs.title_key
    same_feature = ours.feature_key == theirs.feature_key
    same_steps = ours.body_hash == theirs.body_hash
    # Scenarios under one Background stand side by side, and their author meant them to differ.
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
        return _around_bar(background, 0.5), f"same steps, Background {background:.0%} alike"
    if signals["same title"]:
        if signals["same feature"]:
            where, bar = "same title and feature", _SIDE_BY_SIDE if signals["side by side"] else _IN_ONE_FEATURE
        else:
            flow = min(flow, background)
            where, bar = (
                "same title in another feature",
                _IN_RIVAL_FEATURE if signals["rival features"] else _IN_RENAMED_FEATURE,
            )
        if signals["extra assertions"]:
            where, bar = f"{where}, but one asserts more", max(bar, _WITH_EXTRA_ASSERTIONS)
        return _around_bar(flow, bar), f"{where}, steps {flow:.0%} alike"
    likeness = 0.15 * signals["title"] + 0.3 * steps + 0.15 * signals["assertion"] + 0.15 * signals["values"]
    likeness += 0.25 * signals["feature"] - 0.2 * signals["title carried into steps"] - 0.08 * signals["side by side"]
    likeness = max(likeness, 0.85 * signals["same steps"])
    return 0.8 * likeness, f"titles {signals['title']:.0%} alike, steps {steps:.0%} alike"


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
