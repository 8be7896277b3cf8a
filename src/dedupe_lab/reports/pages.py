"""Self-contained HTML pages."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from markupsafe import Markup

from dedupe_lab.core.files import write_text
from dedupe_lab.core.tables import to_json
from dedupe_lab.matching.policy import Policy
from dedupe_lab.reports.blocks import render
from dedupe_lab.version import __version__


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
