"""The policies that `calibrate` chooses among."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from dedupe_lab.core.settings import OWN_RULES, as_toml
from dedupe_lab.embedding.adapters import is_shipped
from dedupe_lab.evaluation import fitting
from dedupe_lab.evaluation.causes import find_mistakes
from dedupe_lab.evaluation.study import Study
from dedupe_lab.evaluation.tallies import Headline, Tally
from dedupe_lab.matching.policy import Policy, builtin_policy
from dedupe_lab.workflows.policies import with_default_adapter

DEFAULT, THRESHOLD, SCORER = "nothing", "threshold only", "scorer and threshold"
_SCORES = tuple(step / 100 for step in range(70, 100))
# Each threshold asks a judge other questions.
_SCORES_WITH_A_JUDGE = (0.8, 0.85, 0.9, 0.95)
_JUDGED_BELOW = (0.9, 0.98, 1.0)
_PROBABILITIES = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.965, 0.98, 0.99, 0.997)
_LINK_PROBABILITY = 0.15
_MOST_RULES, _FEWEST_MENDED = 3, 2
_FOLDS = 3


@dataclass(frozen=True)
class Candidate:
    """`study` parses and embeds as `policy` does. `tuned` says what differs from the default."""

    policy: Policy
    study: Study
    tuned: str
    tuning: Headline

    def founders(self) -> list[int]:
        return self.study.replayer.founders(self.policy)


def starting_points(study: Study) -> tuple[Study, Study]:
    """The default, and the same with the user's own adapter if they have one. Both keep the user's rules and judge."""
    built_in = builtin_policy(study.policy.rule, study.kind, study.policy.model)
    reset = built_in.model_dump(include={"threshold", "link_threshold", "min_likelihood", "scorer"})
    own = study.under(study.policy.changed(**reset))
    if own.policy.adapter is None or is_shipped(own.policy.adapter):
        return own, own
    return study.under(with_default_adapter(own.policy, study.kind).changed(trained_on=None)), own


def candidates(study: Study, only: Callable[[str], bool]) -> list[Candidate]:
    """The default first, and then the simplest first. Each is measured on the records that `only` picks."""
    default, own = starting_points(study)
    tally = Tally(study.dataset, only)
    families = {THRESHOLD: default} | ({} if own is default else {"adapter and threshold": own})
    families |= dict(_with_rules(own, only)) | dict(_with_judges_bands(own))
    scores = {*(_SCORES_WITH_A_JUDGE if own.policy.judge or own.policy.verifier else _SCORES), default.policy.threshold}
    scores |= set() if study.policy.scorer else {study.policy.threshold}
    found: list[Candidate] = []
    for tuned, family in families.items():
        for threshold in sorted(scores, key=lambda score: (abs(score - default.policy.threshold), -score)):
            policy = family.policy.changed(threshold=threshold)
            found.append(
                Candidate(policy, family, tuned if found else DEFAULT, tally.of(family.replayer.founders(policy)))
            )
    # A rule that changes next to nothing on these labels would win or lose by chance.
    plain = {one.policy.threshold: one.tuning.worth for one in found if one.study is own}
    found = [
        one
        for one in found
        if not one.tuned.startswith("rule") or one.tuning.worth >= plain[one.policy.threshold] + _FEWEST_MENDED
    ]
    return found + (_with_scorer(own, only) if study.dataset.groups and own.policy.rule == "guarded" else [])


def _with_rules(study: Study, only: Callable[[str], bool]) -> Iterator[tuple[str, Study]]:
    """The rules that would mend the most mistakes. False merges come first."""
    mended = Counter(
        (one.is_false_merge, one.setting)
        for one in find_mistakes(study, only)
        if one.setting and one.setting[0] in OWN_RULES
    )
    ranked = sorted(
        (key for key, count in mended.items() if count >= _FEWEST_MENDED), key=lambda key: (-key[0], -mended[key])
    )
    for _, (name, value) in ranked[:_MOST_RULES]:
        added = value if name == "text_style" else (*getattr(study.policy, name), value)
        yield f"rule {as_toml(name, value)} and threshold", study.under(study.policy.changed(**{name: added}))


def _with_judges_bands(study: Study) -> Iterator[tuple[str, Study]]:
    if judge := study.policy.judge:
        for below in (below for below in _JUDGED_BELOW if below != judge.below):
            banded = study.policy.changed(judge=judge.model_copy(update={"below": below}))
            yield f"judge's band, up to {below:g}, and threshold", study.under(banded)


def _with_scorer(study: Study, only: Callable[[str], bool]) -> list[Candidate]:
    """Each group is measured under a scorer that was fitted without it."""
    ids = set(filter(only, study.dataset.groups))
    others = study.dataset.groups.keys() - ids
    labelled = [*fitting.group_examples(study), *fitting.pair_examples(study, study.dataset.pairs)]
    # The scorer is never asked about a pair that a conflict settles.
    examples = [one for one in labelled if others.isdisjoint(one.ids) and not one.evidence.firm_conflict]
    if not fitting.enough_for_scorer(examples):
        return []

    def fitted(left_out: set[str]) -> Policy | None:
        rest = [example for example in examples if left_out.isdisjoint(example.ids)]
        if len({example.same for example in rest}) < 2:
            return None
        return study.policy.changed(scorer=fitting.fit_scorer(rest), link_threshold=_LINK_PROBABILITY)

    parts: dict[float, list[Headline]] = {threshold: [] for threshold in reversed(_PROBABILITIES)}
    fold_of = study.fold_of(_FOLDS, "scorer")
    for left_out in ({id_ for id_ in ids if fold_of[id_] == fold} for fold in range(_FOLDS)):
        if (policy := fitted(left_out)) is None:
            return []
        tally = Tally(study.dataset, left_out.__contains__)
        for threshold, measured in parts.items():
            measured.append(tally.of(study.replayer.founders(policy.changed(threshold=threshold))))
    whole = fitted(set())
    assert whole
    return [Candidate(whole.changed(threshold=at), study, SCORER, Headline.pooled(some)) for at, some in parts.items()]
