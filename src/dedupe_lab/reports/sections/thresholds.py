"""Which threshold to use."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas

from dedupe_lab.core.addresses import is_address
from dedupe_lab.core.errors import InputError
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.settings import located, project_folder
from dedupe_lab.core.tables import Table, counted
from dedupe_lab.evaluation.budget import DEFAULT_BUDGET, Verdict, percent
from dedupe_lab.evaluation.frames import typed_frame
from dedupe_lab.evaluation.study import Study
from dedupe_lab.evaluation.sweep import THRESHOLDS, Point, recommend, sweep, tempting
from dedupe_lab.matching.policy import Policy
from dedupe_lab.reports.blocks import Answer, Listing, Tile
from dedupe_lab.reports.charts import BLUE, GREY, ORANGE, Chart, band, histograms, new_chart
from dedupe_lab.workflows.policies import read_policy, write_policy

_NAME = "swept"


class ThresholdSweep:
    """`recommended` is None if no threshold keeps to the budget.

    Args:
        study: A labelled data set, under the policy whose threshold is swept.
        max_false_merge_rate: The budget, such as 0.02 for 2%.
        thresholds: The default is 0.50 to 0.99, in steps of 0.01.
    """

    def __init__(
        self, study: Study, max_false_merge_rate: float = DEFAULT_BUDGET, thresholds: Sequence[float] | None = None
    ) -> None:
        self._study, self._budget = study, max_false_merge_rate
        self.points = sweep(study, THRESHOLDS if thresholds is None or not len(thresholds) else thresholds)
        self.recommended = recommend(study, self.points, max_false_merge_rate)
        self._own = next(point for point in self.points if point.threshold == study.policy.threshold)

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each threshold, measured on all the labels. The last two columns are from the held-out half."""
        return typed_frame(
            (
                {"threshold": point.threshold, "merges": false.total, "false_merges": round(false.count)}
                | false.columns("false_merge_rate")
                | recall.columns("merge_recall")
                | {"recommended": point is self.recommended}
                | {f"held_out_{name}": rate.value for name, rate in point.held_out._asdict().items()}
                for point in self.points
                for false, recall in [point.everything]
            ),
            whole="merges false_merges",
            real="threshold held_out_false_merge_rate held_out_merge_recall",
        )

    def answer(self) -> Answer:
        point, budget = self.recommended, percent(self._budget)
        false, recall = (point or self._own).everything
        held_false, held_recall = (point or self._own).held_out
        verdict = self._study.measured(self._policy_at((point or self._own).threshold)).verdict(self._budget)
        return Answer(
            self._advice(verdict),
            [
                Tile("Recommended threshold", f"{point.threshold:g}" if point else "none", f"for a budget of {budget}"),
                Tile.of(f"False merges at {(point or self._own).threshold:g}", false),
                Tile.of("Repeats merged", recall),
            ],
            {
                "sweep": {
                    "recommended_threshold": point and point.threshold,
                    "within_budget": point is not None,
                    "verdict": verdict.state,
                    **held_false.figures("false_merge_rate"),
                    **held_recall.figures("merge_recall"),
                }
            },
        )

    def _advice(self, verdict: Verdict) -> str:
        point, own, budget = self.recommended, self._own, percent(self._budget)
        unit = "merges" if self._study.dataset.groups else "labelled pairs that merge"
        broken = f"At {own.threshold:g}, {own.everything.false_merge_rate.shown} of the {unit} are false"
        if not self._study.dataset.groups and self._study.measured().estimate > own.everything.false_share:
            broken = f"At {own.threshold:g}, about {self._study.measured().estimate:.1%} of all merges are false"
        if point is None:
            return (
                f"No threshold is recommended. {broken}, and none that still merges half as many repeats keeps to the "
                f"budget of {budget}. See the causes of the false merges, or try `dedupe-lab calibrate`."
            )
        false, recall = point.everything
        said = [f"Keep the threshold at {own.threshold:g}."]
        if point is not own:
            said = [f"Use a threshold of {point.threshold:g}, not {own.threshold:g}."]
            said += [f"{broken}, against a budget of {budget}."] * (point.threshold > own.threshold)
        kept = f"{recall.shown} of the repeats" if recall.total else f"{point.everything.right:,.0f} labelled repeats"
        said += [f"At {point.threshold:g}, {false.shown} of the {unit} are false, and {kept} merge."]
        if verdict.state != "within":
            said += [f"The labels are too few to show that it keeps to {budget} on other data."]
        if looser := tempting(self.points, point, self._budget):
            more = counted(looser.everything.right - point.everything.right, "more repeat")
            said += [f"{looser.threshold:g} would merge {more}, but it takes more labels to show that it is safe."]
        return " ".join(said)

    def _policy_at(self, threshold: float) -> Policy:
        return self._study.policy.changed(threshold=threshold)

    def save_policy(
        self,
        policy_file: str | Path,
        store: str | Path | None = None,
        threshold: float | None = None,
        force: bool = False,
    ) -> str:
        """Write the policy at the recommended threshold. Gives the commands that preview and deploy it.

        Args:
            policy_file: The file to write.
            store: The store to name in the commands. The default is the `store` setting.
            threshold: Save this one instead, whatever the budget says.
            force: Replace a file that was edited, or written by anything else.
        """
        study, path = self._study, Path(located(policy_file))
        writer = Writer(
            "sweep", lambda file: read_policy(file).name == _NAME, force, study.dataset.files, study.settings.files
        )
        if threshold is None and self.recommended is None:
            earlier = f" {_from_project(path)} is from an earlier run." * path.exists()
            return f"No policy was saved, since no threshold keeps to the budget.{earlier}"
        chosen = self.recommended.threshold if threshold is None and self.recommended else threshold
        if chosen is None or not 0 < chosen <= 1:
            raise InputError(f"a threshold is over 0 and at most 1, not {chosen}")
        try:
            writer.check(path)
        except InputError as error:
            return f"No policy was saved: {error}"
        write_policy(self._policy_at(chosen).changed(name=_NAME), path, writer)
        named = str(located(store) if store else study.settings.store or "")
        shown_store = "STORE" if not named or is_address(named) else _from_project(Path(named))
        flags = f"--policy {_from_project(path)} --store {shown_store}"
        start = [f"dedupe-lab ingest RECORDS {flags}   # start a new store with it"]
        replay = [
            f"dedupe-lab store replay {flags} --dry-run   # preview what would split and join in a store",
            f"dedupe-lab store replay {flags}   # regroup it, and decide with this policy from here on",
        ]
        is_missing = named and not is_address(named) and not Path(named).expanduser().exists()
        saved = f"Saved {_from_project(path)}, at threshold {chosen:g}. In the project's folder:"
        return "\n".join([saved, "", *(start + replay if is_missing else replay + start)])

    def score_chart(self) -> Chart:
        studies = dict.fromkeys((self._study, self._study.baseline))
        panels = {study.policy.label: (*_closest_scores(study), study.policy.threshold) for study in studies}
        above = [sum(score >= threshold for score in different) for _, different, threshold in panels.values()]
        beside = f", against {above[1]:,} under the cosine rule" if len(above) > 1 else ""
        return histograms(
            f"{above[0]:,} different records score over the threshold with nothing to block them{beside}", panels
        )

    def trade_off_chart(self) -> Chart:
        study, best = self._study, self.recommended or self._own
        marker = "recommended" if self.recommended else "in use"
        false, recall = best.everything
        merged = f"{recall.shown} of the repeats merge and " * bool(recall.total)
        chart, (left, right) = new_chart(
            f"At {best.threshold:g}, {merged}{false.shown} of the labelled merges are false",
            2,
            3.9,
        )
        thresholds = [point.threshold for point in self.points]
        band(left, thresholds, [point.everything.merge_recall for point in self.points], BLUE, "repeats merged")
        band(left, thresholds, [point.everything.false_merge_rate for point in self.points], ORANGE, "false merges")
        left.axvline(best.threshold, color="#1c2530", linestyle="--", linewidth=1, label=marker)
        left.axhline(self._budget, color=ORANGE, linestyle=":", linewidth=1, label="budget")
        left.set(xlabel="threshold", ylabel="rate, with 95% band")
        curves = [(self.points, BLUE, study.policy.name)]
        if study.baseline is not study:
            curves.append((sweep(study.baseline, (0.75, 0.8, 0.9, 0.95, 0.98, 0.995)), GREY, "cosine rule"))
        for points, colour, name in curves:
            recalls = [100 * (point.everything.merge_recall.value or 0) for point in points]
            band(right, recalls, [point.everything.false_merge_rate for point in points], colour, name)
        right.plot(100 * (recall.value or 0), false.value or 0, "o", color="#1c2530", label=marker, clip_on=False)
        right.set(xlabel="repeats merged (%)", ylabel="false merges", xlim=(0, 100))
        for axis in (left, right):
            axis.legend(
                loc="lower left", bbox_to_anchor=(0, 1), frameon=False, ncols=2, columnspacing=1, handlelength=1.3
            )
        return chart

    def table(self, step: int = 1) -> Table:
        def row(point: Point) -> dict[str, str]:
            false, recall = point.everything
            note = (
                "recommended"
                if point is self.recommended
                else "over the budget" * (point.everything.false_share > self._budget)
            )
            return {
                "threshold": f"{point.threshold:g}",
                "false merges": str(false),
                "repeats merged": str(recall),
                "merges": f"{false.total:,}",
                "": note,
            }

        shown = [point for at, point in enumerate(self.points) if at % step == 0 or point is self.recommended]
        return Listing.of(map(row, reversed(shown)))


def _closest_scores(study: Study) -> tuple[list[float], list[float]]:
    """The scores that the threshold decides on, for true duplicates and for others. Blocked candidates are left out."""
    truth = study.dataset.groups
    if truth:
        closest = ((one, one.decision.match or one.decision.runner_up) for one in study.scored)
        judged = [(match.evidence, truth.get(match.record_id) == one.true_group) for one, match in closest if match]
    else:
        named = study.item_named
        judged = [(study.evidence(named[pair.a], named[pair.b]), pair.same) for pair in study.dataset.pairs]
    free = [(min(evidence.score, 1.0), same) for evidence, same in judged if not evidence.conflicts]
    return [score for score, same in free if same], [score for score, same in free if not same]


def _from_project(path: Path) -> str:
    whole, project = path.expanduser().resolve(), project_folder().resolve()
    return shlex.quote(str(whole.relative_to(project) if whole.is_relative_to(project) else whole))
