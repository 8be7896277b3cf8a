"""Models, text versions or policies on the same data."""

from collections.abc import Mapping, Sequence
from typing import Any

from dedupe_lab.core.model import Decision
from dedupe_lab.core.tables import Table
from dedupe_lab.evaluation.comparison import changed, paired_test
from dedupe_lab.evaluation.study import Study
from dedupe_lab.reports.blocks import Answer, Block
from dedupe_lab.reports.charts import rate_bars
from dedupe_lab.text.normalize import shorten

_SIGNIFICANT = 0.05


class Comparison:
    """Each variant is a few settings, such as {"model": ...}. The default is the other built-in policy."""

    def __init__(self, study: Study, variants: Sequence[Mapping[str, Any]] | None = None) -> None:
        study.need_labels()
        other_rule = {"policy": "guarded"} if study.policy.rule == "cosine" else {"policy": "cosine", "text_version": 1}
        variants = variants or [other_rule]
        self._study = study
        self._others = {_name(study, other): other for other in (study.variant(**variant) for variant in variants)}
        self._tests = {name: paired_test(study, other) for name, other in self._others.items()}

    def answer(self) -> Answer:
        sentences = []
        for name, test in self._tests.items():
            clear = "better than" if test.better > test.worse else "worse than"
            verdict = clear if test.p_value < _SIGNIFICANT else "not clearly different from"
            sentences.append(
                f"{verdict} {name} ({test.better:,} decisions won, {test.worse:,} lost, {_p(test.p_value)})"
            )
        figures = {name: vars(test) for name, test in self._tests.items()}
        return Answer(
            f"The policy, {self._study.policy.label}, is {'; and '.join(sentences)}.", figures={"comparison": figures}
        )

    def chart(self) -> Block:
        return headline_chart({self._study.policy.label: self._study, **self._others})

    def table(self) -> Table:
        rows = []
        for name, study in {self._study.policy.label: self._study, **self._others}.items():
            false, recall = study.headline()
            test = self._tests.get(name) if study is not self._study else None
            rows.append(
                {
                    "set-up": name,
                    "false merges": str(false),
                    "repeats merged": str(recall),
                    "decisions changed": test and len(changed(self._study, study)),
                    "paired test": test and _p(test.p_value),
                }
            )
        return Table.of(rows)

    def changed_decisions(self, each: int = 8) -> Table:
        study = self._study
        return Table.of(
            {
                "record": (
                    f"{shorten(ours.record_id, 50)}: {shorten(study.kind.title(study.item(ours.seq).record), 100)}"
                ),
                study.policy.label: _described(study, ours),
                "compared with": name,
                "which decided": _described(other, theirs),
            }
            for name, other in self._others.items()
            for ours, theirs in changed(study, other)[:each]
        )


def headline_chart(studies: Mapping[str, Study]) -> Block:
    headlines = {name: study.headline() for name, study in studies.items()}
    said = [f"{headline.false_merge_rate.shown} for {name}" for name, headline in headlines.items()]
    panels = {
        "false merges (share of merges; lower is better)": {name: h.false_merge_rate for name, h in headlines.items()},
        "repeats merged (higher is better)": {name: h.merge_recall for name, h in headlines.items()},
    }
    return rate_bars(f"False merges: {', '.join(said)}", panels)


def _name(study: Study, other: Study) -> str:
    ours, theirs = study.policy, other.policy
    differs = [theirs.label] * (ours.label != theirs.label) + [theirs.encoder] * (ours.encoder != theirs.encoder)
    differs += [f"text version {theirs.text_version}"] * (ours.text_version != theirs.text_version)
    return ", ".join(differs) or f"{theirs.label} ({theirs.id})"


def _described(study: Study, decision: Decision) -> str:
    correct = next((one.correct for one in study.scored if one.decision is decision), None)
    return {True: "✓ ", False: "✗ ", None: ""}[correct] + shorten(decision.reason, 170)


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
