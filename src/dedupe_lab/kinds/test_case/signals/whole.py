"""How alike two scenarios are as wholes, and part by part."""

import math
from collections.abc import Sequence

from rapidfuzz.distance import Indel

from dedupe_lab.kinds.test_case.behaviour import PARTS, Behaviour
from dedupe_lab.kinds.test_case.signals import Signals, both
from dedupe_lab.kinds.test_case.steps import PHASES, Step
from dedupe_lab.text import lexicon
from dedupe_lab.text.alignment import unmatched
from dedupe_lab.text.words import overlap


def written_signals(ours: Behaviour, theirs: Behaviour) -> Signals:
    """How alike the two are word for word. Calibrated policies weigh these by name, so none may go."""
    alike = {name: Indel.normalized_similarity(words, theirs.written[name]) for name, words in ours.written.items()}
    same_title = bool(ours.title.key) and ours.title.key == theirs.title.key
    same_feature = ours.feature.key == theirs.feature.key
    same_steps = _contents(ours.steps) == _contents(theirs.steps) and ours.examples == theirs.examples
    siblings = same_feature and alike["background"] == 1
    features = ours.feature.wording.content, theirs.feature.wording.content
    return {
        **alike,
        "title": 1.0 if same_title else overlap(ours.title.wording.content, theirs.title.wording.content),
        "feature": 1.0 if same_feature else overlap(*features),
        "same title": same_title,
        "same feature": same_feature,
        "same title and feature": same_title and same_feature,
        "same steps": same_steps,
        "same steps and feature": same_steps and same_feature,
        "side by side": siblings,
        "same title side by side": siblings and same_title,
        "title carried into steps": _title_carried_into_steps(ours, theirs) or _title_carried_into_steps(theirs, ours),
        "no background": not (ours.background or theirs.background),
        "one background": bool(ours.background) != bool(theirs.background),
        "same step wording": [step.template for step in ours.steps] == [step.template for step in theirs.steps],
        "other example data only": _frames(ours.steps) == _frames(theirs.steps)
        or _frames(ours.run) == _frames(theirs.run),
        "rival features": not (features[0] <= features[1] or features[1] <= features[0]),
        "extra assertions": len(ours.phases["assertion"]) != len(theirs.phases["assertion"]),
        "values": overlap(ours.values, theirs.values) if ours.values or theirs.values else 1.0,
    }


def _contents(steps: Sequence[Step]) -> list[object]:
    return [step.content for step in steps]


def _frames(steps: Sequence[Step]) -> list[tuple[str, str]]:
    return [(step.template, step.argument) for step in steps]


def _title_carried_into_steps(one: Behaviour, other: Behaviour) -> bool:
    """A word that sets one title apart also sets its steps apart, so the titles differ on purpose."""
    return not unmatched(one.title.wording, other.title.wording).isdisjoint(one.stems - other.stems)


def part_signals(ours: Behaviour, theirs: Behaviour) -> Signals:
    """How alike the parts are to the step encoder. These are cheap, and rule out most pairs."""
    cosines = (ours.directions @ theirs.directions.T).tolist()
    flow = PARTS.index("flow")
    lengths = sorted(len(one.flow) for one in (ours, theirs))
    return {
        **{f"meaning of {part}": cosines[at][at] for at, part in enumerate(PARTS)},
        **both("title against flow", cosines[0][flow], cosines[flow][0]),
        **{f"negations in {phase}": min(2, abs(ours.negations[phase] - theirs.negations[phase])) for phase in PHASES},
        "negation in one title": len({lexicon.NEGATIONS.isdisjoint(one.title.terms) for one in (ours, theirs)}) - 1,
        "title frame": ours.title.shared_frame(theirs.title),
        "title length": math.log1p(min(len(one.title.wording.content) for one in (ours, theirs))),
        "same phrases": overlap(ours.phrases, theirs.phrases),
        "length ratio": lengths[0] / lengths[1],
        "length": math.log1p(lengths[0]),
        "acts in the background": ours.acts_in_background or theirs.acts_in_background,
    }
