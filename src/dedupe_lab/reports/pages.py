"""Self-contained HTML pages."""

import base64
import hashlib
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.tables import to_json
from dedupe_lab.matching.policy import Policy
from dedupe_lab.reports.blocks import render
from dedupe_lab.version import __version__

if TYPE_CHECKING:
    from dedupe_lab.evaluation.budget import Verdict


def provenance(data: str, checksum: str, policy: Policy, parameters: Mapping[str, Any]) -> dict[str, str]:
    return {
        "Data": data,
        "Checksum": checksum,
        "Model": policy.encoder + (f", revision {policy.model_revision}" if policy.model_revision else ""),
        "Policy": f"{policy.label}, text version {policy.text_version}, id {policy.id}",
        "Parameters": to_json({name: value for name, value in parameters.items() if value not in (None, {}, [])}),
        "Made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC by dedupe-lab {__version__}",
    }


def write_page(
    writer: Writer,
    path: Path,
    title: str,
    body: Markup,
    about: Mapping[str, str],
    pages: Mapping[str, str],
    verdict: "Verdict | None" = None,
) -> None:
    """The page may run its own script and no other, so a record's text could not run even if it got in unescaped."""
    script = (files("dedupe_lab.reports") / "templates" / "page.js").read_text("utf-8")
    allowed = Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode())
    parts = {"title": title, "body": body, "provenance": about, "pages": pages, "here": path.name, "verdict": verdict}
    writer.write_text(path, render("page.html", **parts, script=Markup(script), script_hash=allowed))


def page_title(path: Path) -> str | None:
    """Of a whole page that any release wrote. None for other files."""
    text = path.read_text("utf-8")
    found = re.search(r"<title>(.*) · dedupe-lab</title>", text)
    is_whole = text.startswith("<!doctype html>") and re.search(r"</dl></footer>\s*</body>\s*</html>\s*$", text)
    return found[1] if found and is_whole else None
