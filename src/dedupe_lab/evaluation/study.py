"""A data set under one policy, replayed through the stages that production runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import Decision, Evidence, digest
from dedupe_lab.core.settings import DEFAULT_MODEL, NO_OWN_RULES, Settings, load_settings
from dedupe_lab.evaluation.budget import DEFAULT_BUDGET, Measured, Verdict, on_groups
from dedupe_lab.evaluation.datasets import Dataset, load_dataset
from dedupe_lab.evaluation.export import stored_dataset
from dedupe_lab.evaluation.frames import decisions_frame
from dedupe_lab.evaluation.labels import chains
from dedupe_lab.evaluation.merges import (
    MergeRates,
    PairRates,
    Scored,
    by_slice,
    score_decisions,
)
from dedupe_lab.evaluation.samples import on_random_merges
from dedupe_lab.evaluation.tallies import Headline, Tally
from dedupe_lab.matching.items import Item
from dedupe_lab.matching.judges import Pair
from dedupe_lab.matching.policy import Policy
from dedupe_lab.matching.replayer import Replayer, founders_of
from dedupe_lab.sources.readers import Source
from dedupe_lab.workflows.adoption import open_database, store_engine
from dedupe_lab.workflows.corpus import is_store
from dedupe_lab.workflows.engine import Engine
from dedupe_lab.workflows.policies import choose_policy, policy_writer

if TYPE_CHECKING:
    import pandas

HOW_TO_LABEL = (
    "To measure errors, add labels: put a groups.csv (id, group) beside the records, or run "
    "`dedupe-lab labels draw DATASET --out sheet.csv`, fill in the verdicts, and `dedupe-lab labels import "
    "DATASET sheet.csv`."
)


class Study:
    """Records are embedded once, on first use, whatever is replayed afterwards."""

    def __init__(self, dataset: Dataset, settings: Settings, seed: int = 0, policy: Policy | None = None) -> None:
        if dataset.text_version and not settings.text_version:
            settings = settings.model_copy(update={"text_version": dataset.text_version})
        self.dataset, self.settings, self.seed, self.kind = dataset, settings, seed, dataset.kind
        self.policy = policy or choose_policy(dataset.kind, settings)
        self.engine = Engine(self.policy, settings)

    def __repr__(self) -> str:
        return f"{self.dataset}; policy {self.policy.label}"

    def variant(self, **changes: Any) -> "Study":
        """The same data under other settings.

        Naming a policy drops the threshold and text version given for this one.
        """
        reset: dict[str, Any] = {"threshold": None, "text_version": None} if "policy" in changes else {}
        # Naming the default model would drop its adapter.
        if "policy" in changes and self.policy.model != DEFAULT_MODEL:
            reset["model"] = self.policy.model
        if changes.get("policy") == "cosine":
            reset |= NO_OWN_RULES | {"judge": "none"}
        return Study(self.dataset, load_settings(**self.settings.model_dump() | reset | changes), self.seed)

    def under(self, policy: Policy) -> "Study":
        """The same data under a policy that no file holds yet."""
        other = Study(self.dataset, self.settings, self.seed, policy)
        if other.engine.derivation == self.engine.derivation and _judge_name(policy) == _judge_name(self.policy):
            other.replayer = self.replayer
        return other

    @cached_property
    def baseline(self) -> "Study":
        """The plain cosine rule, with the same model."""
        plain = self.variant(policy="cosine", text_version=1)
        return self if plain.policy.id == self.policy.id else plain

    @cached_property
    def replayer(self) -> Replayer:
        return Replayer(self.engine.items_of(self.dataset.records), self.engine.judges())

    @cached_property
    def decisions(self) -> list[Decision]:
        return self.replayer.decide(self.policy)

    @cached_property
    def scored(self) -> list[Scored]:
        return score_decisions(self.decisions, self.dataset.groups)

    @cached_property
    def rates(self) -> MergeRates:
        return MergeRates.of(self.scored)

    @cached_property
    def item_named(self) -> dict[str, Item]:
        return {item.record.id: item for item in self.replayer.items}

    def item(self, seq: int) -> Item:
        return self.replayer.items[seq - 1]

    def evidence(self, ours: Item, theirs: Item, policy: Policy | None = None) -> Evidence:
        return self.replayer.judges.score([Pair.of(ours, theirs)], policy or self.policy)[0]

    def check_policy_file(self, command: str, path: Path, force: bool) -> None:
        """Before the work of `calibrate` or `train`, which will write it."""
        writer = policy_writer(command, force, self.dataset.files)
        replace(writer, consulted=self.settings.files).check(path)

    def misses_unknown(self) -> str:
        """A sentence for a report, or nothing if the labels can show misses."""
        return "" if self.dataset.shows_misses else "The labels are all on merges, so missed repeats are not measured."

    def need_labels(self) -> None:
        if not self.dataset.is_labelled:
            raise InputError(f"{self.dataset.name} has no groups or pairs. {HOW_TO_LABEL}")

    @cached_property
    def unit_of(self) -> dict[str, str]:
        """What is kept whole when labels are divided: a true group or, with pairs alone, a chain of dup labels."""
        return dict(self.dataset.groups) or chains(self.dataset.pairs)

    def fold_of(self, folds: int, salt: str = "") -> dict[str, int]:
        """Each labelled record's fold. Units are dealt out in a seeded order, so the folds are of even size."""
        units = sorted(set(self.unit_of.values()), key=lambda unit: digest(self.seed, salt, unit))
        fold = {unit: place % folds for place, unit in enumerate(units)}
        return {record_id: fold[unit] for record_id, unit in self.unit_of.items()}

    def headline(self, decisions: Sequence[Decision] | None = None, only: Callable[[str], bool] = bool) -> Headline:
        """On the groups if there are any, else on the pairs. `only` picks the record ids that are scored."""
        return Tally(self.dataset, only).of(founders_of(self.decisions if decisions is None else decisions))

    def measured(self, policy: Policy | None = None) -> Measured:
        """What all the labels say of a policy that parses and embeds as this one does."""
        policy, dataset = policy or self.policy, self.dataset
        founders = self.replayer.founders(policy)
        if dataset.groups:
            return on_groups(Tally(dataset).of(founders).false_merge_rate, len(dataset.groups))
        return on_random_merges(dataset, founders, policy.id)

    def verdict(self, max_false_merge_rate: float = DEFAULT_BUDGET) -> Verdict:
        """Whether the labels show the policy to be within the budget, over it, or neither.

        Args:
            max_false_merge_rate: The budget, such as 0.02 for 2%.
        """
        return self.measured().verdict(max_false_merge_rate)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each record: its decision, how the true groups judge it, and its other fields."""
        return decisions_frame(self.dataset, self.decisions, self.scored)

    def _without_a_judges_word(self, headline: Headline) -> dict[str, Any]:
        """A judge's labels may be wrong, so no interval that a gate relies on comes from them."""
        if self.dataset.groups or not any(pair.is_by_judge for pair in self.dataset.pairs):
            return {}
        bound = max(self.measured().bound(), headline.false_share)
        return {"false_merge_rate_interval": [0.0, bound], "merge_recall_interval": [0.0, 1.0]}

    def figures(self) -> dict[str, Any]:
        """This policy's part of metrics.json."""
        dataset, headline = self.dataset, self.headline()
        groups = len({decision.group_id for decision in self.decisions})
        return {
            "policy_id": self.policy.id,
            "threshold": self.policy.threshold,
            "text_version": self.policy.text_version,
            "groups": groups,
            "measured_on": "groups" if dataset.groups else "pairs" if dataset.pairs else None,
            **self.rates.figures(),
            **({} if dataset.groups else {"queue_reduction": len(dataset.records) / groups}),
            **headline.false_merge_rate.figures("false_merge_rate"),
            **headline.merge_recall.figures("merge_recall"),
            **self._without_a_judges_word(headline),
            "pairs": PairRates.of(self.decisions, dataset.pairs).figures() if dataset.pairs else None,
            "slices": {name: rates.figures() for name, rates in by_slice(self.scored, dataset.slices).items()},
        }


def _judge_name(policy: Policy) -> str | None:
    return policy.judge.name if policy.judge else None


def open_study(dataset: Source, seed: int = 0, **settings: Any) -> Study:
    loaded = load_settings(**settings)
    return Study(load_dataset(dataset, loaded), loaded, seed)


def open_corrected(dataset: Source, seed: int = 0, **settings: Any) -> Study:
    """As `open_study`, but a store comes with its policy, and with its corrections and audit verdicts as labels."""
    if not is_store(dataset):
        return open_study(dataset, seed, **settings)
    loaded = load_settings(**settings | {"store": str(dataset)})
    database = open_database(loaded)
    engine = store_engine(database, loaded)
    corrected = stored_dataset(database, engine)
    if not corrected.pairs:
        raise InputError(
            f"{database.name} has no labels yet; they come from `correct split`, `correct merge` and `audit`"
        )
    return Study(corrected, loaded, seed, choose_policy(engine.kind, loaded, engine.policy))
