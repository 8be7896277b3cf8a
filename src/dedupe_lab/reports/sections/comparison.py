"""Models, text versions or policies on the same data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas

from dedupe_lab.core.tables import Table
from dedupe_lab.evaluation.comparison import changed, paired_test
from dedupe_lab.evaluation.frames import typed_frame
from dedupe_lab.evaluation.study import Study
from dedupe_lab.reports.blocks import Answer, Listing
from dedupe_lab.reports.charts import Chart, rate_bars

_SIGNIFICANT = 0.05
_MARKS = {True: "✓ ", False: "✗ ", None: ""}


class Comparison:
    """Each variant is a few settings, such as {"model": ...}. The default is the other built-in policy."""

    def __init__(self, study: Study, variants: Sequence[Mapping[str, Any]] | None = None) -> None:
        study.need_labels()
        other_rule = {"policy": "guarded"} if study.policy.rule == "cosine" else {"policy": "cosine", "text_version": 1}
        variants = variants or [other_rule]
        self._study = study
        self._others: dict[str, Study] = {}
        for number, variant in enumerate(variants, 1):
            other = study.variant(**variant)
            name = _name(study, other)
            is_taken = name in (study.policy.label, *self._others)
            self._others[f"{name} (variant {number})" if is_taken else name] = other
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
        if not self._study.dataset.shows_misses:
            why = "The labels are all on one policy's merges, which favours it, so they cannot say which is better."
            return Answer(f"{why} Label the closest calls too.", figures={"comparison": figures})
        return Answer(
            f"The policy, {self._study.policy.label}, is {'; and '.join(sentences)}.", figures={"comparison": figures}
        )

    def chart(self) -> Chart:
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
        return Listing.of(rows)

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each set-up. The paired test is of the first against that one."""
        return typed_frame(
            (
                {"set_up": name, "policy_id": study.policy.id}
                | false.columns("false_merge_rate")
                | recall.columns("merge_recall")
                | {"decisions_changed": len(changed(self._study, study))}
                | (vars(self._tests[name]) if name in self._tests else {})
                for name, study in {self._study.policy.label: self._study, **self._others}.items()
                for false, recall in [study.headline()]
            ),
            text="set_up policy_id",
            whole="decisions_changed better worse",
            real="p_value",
        )

    def changes(self) -> pandas.DataFrame:
        """A row for every decision that a variant makes otherwise. `right` is null for a record with no true group."""
        return typed_frame(
            self._changes(),
            text="record_id title group_id variant_group_id reason variant_reason",
            labels="variant",
            flags="right variant_right",
        )

    def _changes(self, each: int | None = None) -> Iterator[dict[str, Any]]:
        study = self._study
        for name, other in self._others.items():
            right, other_right = ({one.decision.seq: one.correct for one in side.scored} for side in (study, other))
            for ours, theirs in changed(study, other)[:each]:
                yield {
                    "variant": name,
                    "record_id": ours.record_id,
                    "title": study.kind.title(study.item(ours.seq).record),
                    "right": right.get(ours.seq),
                    "variant_right": other_right.get(ours.seq),
                    "group_id": ours.group_id,
                    "variant_group_id": theirs.group_id,
                    "reason": ours.reason,
                    "variant_reason": theirs.reason,
                }

    def changed_decisions(self, each: int | None = None) -> Table:
        """All of them, or the first `each` of every variant."""
        return Listing.of(
            {
                "record": f"{row['record_id']}: {row['title']}",
                self._study.policy.label: _MARKS[row["right"]] + row["reason"],
                "compared with": row["variant"],
                "which decided": _MARKS[row["variant_right"]] + row["variant_reason"],
            }
            for row in self._changes(each)
        )


def headline_chart(studies: Mapping[str, Study]) -> Chart:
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
    differs += [
        f"{name} {' '.join(value) if isinstance(value, tuple) else value}"
        for name, value in theirs.own_rules.items()
        if value != getattr(ours, name)
    ]
    differs += [f"judge {theirs.judge.name}"] if theirs.judge and theirs.judge != ours.judge else []
    return ", ".join(differs) or theirs.label


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
