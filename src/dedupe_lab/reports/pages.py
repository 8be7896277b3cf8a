"""Self-contained HTML pages."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from markupsafe import Markup

from dedupe_lab.core.files import write_text
from dedupe_lab.core.tables import to_json
from dedupe_lab.matching.policy import Policy
from dedupe_lab.reports.blocks import Answer, SideBySide, Tile, render, side_by_side
from dedupe_lab.version import __version__
from dedupe_lab.workflows.deduplicate import rejects_table
from dedupe_lab.workflows.duplicates import Findings

_MOST_PAIRS = 1000


def provenance(data: str, checksum: str, policy: Policy, parameters: Mapping[str, Any]) -> dict[str, str]:
    return {
        "Data": data,
        "Checksum": checksum,
        "Model": policy.encoder,
        "Policy": f"{policy.label}, text version {policy.text_version}, id {policy.id}",
        "Parameters": to_json({name: value for name, value in parameters.items() if value not in (None, {}, [])}),
        "Made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC by dedupe-lab {__version__}",
    }


def write_page(path: Path, title: str, body: Markup, about: Mapping[str, str], pages: Mapping[str, str]) -> None:
    write_text(path, render("page.html", title=title, body=body, provenance=about, pages=pages, here=path.name))


def write_duplicates(path: Path, findings: Findings, name: str, checksum: str) -> None:
    sections: dict[str, list[SideBySide]] = {"duplicate": [], "possible": []}
    for row, (ours, theirs) in zip(findings.table, findings.pairs, strict=True):
        caption = f"{'Accepted. ' * row['accepted']}{row['group_id']}, {row['reason']}"
        texts = findings.kind.full_text(ours), findings.kind.full_text(theirs)
        names = [r.origin if ".feature" in r.origin else f"{r.id} · {r.origin}" for r in (ours, theirs)]
        sections[row["finding"]].append(SideBySide(caption, (names[0], names[1]), texts))
    counts = {
        "Records": findings.records,
        "Duplicates": findings.count("duplicate"),
        "Possible duplicates": findings.count("possible"),
    }
    body = render(
        "duplicates.html",
        name=name,
        answer=Answer(findings.summary(), [Tile(label, f"{count:,}") for label, count in counts.items()]),
        duplicates=side_by_side(sections["duplicate"][:_MOST_PAIRS], len(sections["duplicate"])),
        possible=side_by_side(sections["possible"][:_MOST_PAIRS], len(sections["possible"])),
        rejects=rejects_table(findings.rejects),
    )
    write_page(path, f"Duplicates in {name}", body, provenance(name, checksum, findings.policy, {}), {})
