"""A store, as the Python API and the command line use it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Unpack

from dedupe_lab.api.options import ReplayOptions, lists_options, named
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.settings import Settings, load_settings
from dedupe_lab.core.tables import TO_CSV, Table
from dedupe_lab.embedding.own import TextEncoder
from dedupe_lab.matching.policy import Policy
from dedupe_lab.review import corrections, replay, verdicts
from dedupe_lab.review.content import Content, content_of
from dedupe_lab.review.exports import Export, exported, format_of
from dedupe_lab.review.verdicts import Suggestion
from dedupe_lab.store import decisions, integrity, rejects, suggestions
from dedupe_lab.store.location import copy_store, database_at
from dedupe_lab.store.suggestions import Selection
from dedupe_lab.workflows import adoption
from dedupe_lab.workflows.engine import Engine
from dedupe_lab.workflows.explain import Explanation, explain_stored


class Store:
    """Wherever a suggestion's id is taken, its group's id does as well, and so does an id that it absorbed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._database = adoption.open_database(settings)

    def __repr__(self) -> str:
        return f"Store({self._database.name!r})"

    def _engine(self) -> Engine:
        return adoption.store_engine(self._database, self._settings)

    def _with(self, **changes: Any) -> Settings:
        return load_settings(**self._settings.model_dump() | {k: v for k, v in changes.items() if v is not None})

    def _act(self, act: Callable[..., str], *subjects: Any, actor: str | None, notes: str | None) -> Suggestion:
        return self.suggestion(act(self._database, *subjects, self._settings.acting(actor), notes))

    @property
    def policy(self) -> Policy:
        return self._engine().policy

    def iter_decisions(self, current: bool = False) -> Iterator[dict[str, Any]]:
        """The rows of `decisions`, one at a time."""
        return decisions.stream(self._database, current)

    def decisions(self, current: bool = False) -> Table:
        """Every decision in order, corrections included; or with `current`, each record's latest."""
        return Table.of(self.iter_decisions(current), decisions.COLUMNS)

    def rejects(self, include_mended: bool = False) -> Table:
        """The rows that were set aside. `include_mended` adds those that have since been ingested."""
        with self._database.session() as session:
            return rejects.listing(session, include_mended)

    def suggestions(
        self,
        *,
        status: str | None = None,
        type: str | None = None,
        severity: str | None = None,
        with_possible_duplicates: bool = False,
        recurred: bool = False,
        sort: str = "severity",
        limit: int | None = None,
        offset: int = 0,
        search: str | None = None,
    ) -> Table:
        """`sort` is severity, size, newest or oldest. `search` is an id, or words that one record must all hold."""
        selection = Selection(
            status, type, severity, with_possible_duplicates, recurred, sort, limit, offset, search=search
        )
        with self._database.session() as session:
            return suggestions.listing(session, selection)

    def suggestion(self, suggestion_id: str) -> Suggestion:
        """With its lineage, history and possible duplicates."""
        return verdicts.show(self._database, suggestion_id)

    def content(self, suggestion_id: str) -> Content:
        """What a suggestion suggests: an eval's inputs, a guardrail's trigger, or a runbook's symptoms and evidence."""
        return content_of(self._database, self._engine(), suggestion_id)

    def draft(self, suggestion_id: str, *, actor: str | None = None) -> Content:
        """Have the `drafter_model` write the suggestion's text. It is stored, and marked as a draft."""
        from dedupe_lab.review.drafting import draft

        draft(self._database, self._engine(), suggestion_id, self._settings.acting(actor))
        return self.content(suggestion_id)

    def export_suggestions(
        self,
        out: str | Path | None = None,
        *,
        format: str | None = None,
        status: str = "approved",
        type: str | None = None,
        force: bool = False,
    ) -> Export:
        """Suggestions with their content, lineage and history. The result has the `text` and their `count`.

        Args:
            out: A file to write the text to.
            format: markdown, yaml or jsonl. By default the file's ending tells, and with no file it is markdown.
            status: Export those with this status.
            type: Export only evals, guardrails or runbooks.
            force: Replace a file that was edited, or written by anything else.
        """
        writer = Writer("suggestions export", force=force, consulted=self._settings.files)
        if out:
            writer.check(Path(out))
        export = exported(self._database, self._engine(), format or format_of(out), status, type)
        if out:
            writer.write_text(Path(out), export.text)
        return export

    def approve(self, suggestion_id: str, *, actor: str | None = None, notes: str | None = None) -> Suggestion:
        """Approve a pending suggestion for good. `actor` and `notes` go into its history."""
        return self._act(verdicts.give_verdict, suggestion_id, "approved", actor=actor, notes=notes)

    def reject(self, suggestion_id: str, *, actor: str | None = None, notes: str | None = None) -> Suggestion:
        """Reject a pending suggestion for good. `actor` and `notes` go into its history."""
        return self._act(verdicts.give_verdict, suggestion_id, "rejected", actor=actor, notes=notes)

    def history(self, suggestion_id: str | None = None) -> Table:
        """Every change of status, or those of one suggestion."""
        return verdicts.history(self._database, suggestion_id)

    def explain(self, record_id: str, other_id: str | None = None, *, revision: int | None = None) -> Explanation:
        """Why a record went where it did, or why it is or is not with `other_id`. `revision` defaults to the latest."""
        return explain_stored(self._database, self._engine(), record_id, other_id, revision)

    def split(
        self, record_id: str, *, revision: int | None = None, actor: str | None = None, notes: str | None = None
    ) -> Suggestion:
        """Take a record out into a new pending suggestion. Later copies of it follow it there."""
        return self._act(corrections.split, self._engine(), record_id, revision, actor=actor, notes=notes)

    def merge(self, group_id: str, into_id: str, *, actor: str | None = None, notes: str | None = None) -> Suggestion:
        """Move all of `group_id` into `into_id`, on the record. The first id keeps resolving."""
        return self._act(corrections.merge, group_id, into_id, actor=actor, notes=notes)

    def mark_different(
        self, group_id: str, other_id: str, *, actor: str | None = None, notes: str | None = None
    ) -> Suggestion:
        """Say that two suggestions are not one. Their link goes, nothing joins them, and the pair becomes a label."""
        return self._act(corrections.mark_different, group_id, other_id, actor=actor, notes=notes)

    def export_labels(self, folder: str | Path) -> int:
        """Write a data set for `calibrate` from the corrections and audit verdicts. Gives the number of pairs."""
        from dedupe_lab.evaluation.export import export_labels

        return export_labels(self._database, self._engine(), Path(folder))

    @lists_options(ReplayOptions)
    def replay(
        self,
        policy: str | Path | None = None,
        *,
        threshold: float | None = None,
        dry_run: bool = False,
        actor: str | None = None,
        notes: str | None = None,
        **rules: Unpack[ReplayOptions],
    ) -> Table:
        """Regroup under today's rules or another policy, and list what splits and joins.

        Args:
            policy: guarded, cosine or a policy file. The default is the store's.
            threshold: Merge at this score or above.
            dry_run: List the changes, and make none.
            actor: Who the changes are recorded for.
            notes: Why; kept in the audit trail.
        """
        settings = self._with(policy=policy, threshold=threshold, **named(rules))
        return replay.replay(self._database, settings, dry_run, self._settings.acting(actor), notes)

    def reindex(self, model: str | Path | TextEncoder | None = None) -> Policy:
        """Embed the records again. No record changes its group.

        Args:
            model: A name, a folder or an encoder object, used as it is. Without one the store keeps its model, and
                the default model takes today's adapter.
        """
        return adoption.reindex(self._database, self._with(**named({"model": model})))

    def draw_audit(self, size: int = 50, *, days: float = 30, seed: int = 0) -> Table:
        """A sheet of random recent merges. Save it with `to_csv`, and fill in its verdict column."""
        from dedupe_lab.review.audit import draw

        return draw(self._database, self._engine(), size, days, seed)

    def audit(self, verdicts: str | Path | None = None, *, actor: str | None = None) -> Table:
        """Each policy's audited false-merge rate and bound, after taking in a filled sheet if one is named."""
        from dedupe_lab.review import audit
        from dedupe_lab.review.sheets import holds_only_verdicts, read_verdicts

        if verdicts:
            judged = list(read_verdicts(Path(verdicts), ("audit_id",)))
            audit.record_verdicts(self._database, judged, self._settings.acting(actor))
            # A script may save each week's sheet under one name.
            if holds_only_verdicts(Path(verdicts)):
                Writer(TO_CSV).adopt(Path(verdicts))
        return audit.report(self._database)

    def renew_audit(
        self,
        out: Path,
        verdicts: Path | None = None,
        *,
        size: int = 50,
        days: float = 30,
        seed: int = 0,
        actor: str | None = None,
        force: bool = False,
    ) -> Table:
        """Take in a filled sheet, if one is named, and write the next. Gives the new sheet's rows.

        Args:
            out: The sheet to write. It may be the filled one, if the store will keep all that was written in that.
            verdicts: The filled sheet.
            size: How many merges to draw.
            days: Draw from the merges of this many days.
            seed: Seeds the draw.
            actor: Who the verdicts are recorded for.
            force: Replace a file that is not an untouched sheet.
        """
        from dedupe_lab.review.sheets import holds_only_verdicts, sheet_writer

        is_renewed = bool(verdicts and verdicts.resolve() == out.resolve() and holds_only_verdicts(verdicts))
        writer = sheet_writer(
            "audit", force or is_renewed, [verdicts] if verdicts and not is_renewed else [], self._settings
        )
        writer.check(out)
        self.audit(verdicts, actor=actor)
        sheet = self.draw_audit(size, days=days, seed=seed)
        sheet.save_csv(out, writer)
        return sheet

    def check(self) -> Table:
        """A row for each invariant, saying whether it `holds`."""
        with self._database.session() as session:
            return integrity.check(session)

    def copy_to(self, location: str | Path) -> Table:
        """Copy one consistent state into a new file or an empty PostgreSQL database, and count the rows."""
        counts = copy_store(self._database, database_at(location, self._settings.lock_timeout))
        return Table.of({"table": table, "rows": rows} for table, rows in counts.items())
