"""A check's findings as a page. Its filters are plain CSS, since the page may run no script."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from markupsafe import Markup

from dedupe_lab.core.model import Record
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.tables import printable
from dedupe_lab.reports.blocks import Answer, Tile, render
from dedupe_lab.reports.pages import page_title, provenance, write_page
from dedupe_lab.text.diff import marked
from dedupe_lab.workflows.deduplicate import rejects_table
from dedupe_lab.workflows.duplicates.findings import (
    Finding,
    Findings,
    folder_of,
    is_from_feature_file,
    label_of,
)
from dedupe_lab.workflows.duplicates.phrases import similar_phrases

_MOST_CARDS = 1000
_SECTIONS = {
    "duplicate": "Duplicates",
    "possible": "Possible duplicates",
    "outline": "Outlines",
    "contained": "Contained scenarios",
}


@dataclass(frozen=True)
class Card:
    """`rows` are two texts side by side. `facets` holds the card's choices under each filter."""

    caption: str
    names: Sequence[str]
    rows: Sequence[tuple[Markup, Markup]]
    outline: str | None
    facets: dict[str, set[str]]


def page_writer(force: bool, sources: Sequence[Path], consulted: Sequence[Path]) -> Writer:
    return Writer(
        "duplicates", lambda path: (page_title(path) or "").startswith("Duplicates in "), force, sources, consulted
    )


def write_duplicates(path: Path, findings: Findings, writer: Writer) -> None:
    suite = findings.suite
    is_suite = suite.kind.name == "test_case" and not findings.against
    title = f"{suite.name}, against {findings.against.name}" if findings.against else suite.name
    groups = {name: [[one] for one in findings.of(name)] for name in ("duplicate", "possible")}
    groups |= {name: findings.grouped(name) for name in ("outline", "contained") if is_suite}
    cards = {name: [_card(group, findings) for group in some[:_MOST_CARDS]] for name, some in groups.items()}
    shown = [card for some in cards.values() for card in some]
    choices = {facet: sorted({c for card in shown for c in card.facets[facet]}) for facet in ("sort", "tag", "folder")}
    counts = {"Records": len(suite.records), **{_SECTIONS[name]: len(some) for name, some in groups.items()}}
    body = render(
        "duplicates.html",
        name=title,
        has_two_sets=bool(findings.against),
        answer=Answer(findings.summary(), [Tile(label, f"{count:,}") for label, count in counts.items()]),
        sections=[(_SECTIONS[name], findings.headings[name][1], cards[name], len(groups[name])) for name in groups],
        filters={facet: {choice: at for at, choice in enumerate(some)} for facet, some in choices.items() if some},
        phrases=similar_phrases(suite).html(_MOST_CARDS) if is_suite else None,
        rejects=rejects_table(findings.rejects),
    )
    write_page(
        writer,
        path,
        f"Duplicates in {title}",
        body,
        provenance(suite.name, suite.checksum(), findings.policy, {}),
        {},
    )


def _card(group: Sequence[Finding], findings: Findings) -> Card:
    first, kind = group[0], findings.suite.kind
    records = [first.theirs, *(finding.ours for finding in group)]
    is_scenario = kind.name == "test_case"
    texts = first.steps_side_by_side() if is_scenario else [(kind.full_text(first.ours), kind.full_text(first.theirs))]
    likely = "" if first.likelihood is None else f"Likelihood {first.likelihood:.0%}, "
    folders = [PurePosixPath(folder_of(record)) for record in records]
    return Card(
        f"{'Accepted. ' * first.accepted}{likely}{first.reason or first.row(kind)['reason']}",
        [_name(record, label_of(record, kind) if is_scenario else "") for record in records],
        [] if first.outline else [marked(printable(theirs), printable(ours)) for ours, theirs in texts],
        first.outline and printable(first.outline),
        {
            "sort": {f"{first.finding}: {first.sort}" if first.finding in ("duplicate", "possible") else first.finding},
            "tag": {tag for record in records if is_scenario for tag in record.fields["tags"]},
            "folder": {str(one) for folder in folders for one in (folder, *folder.parents) if one.name},
        },
    )


def _name(record: Record, title: str) -> str:
    return printable(" · ".join(filter(None, [title, record.id * (not is_from_feature_file(record)), record.origin])))
