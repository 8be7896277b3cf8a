"""Lays out a user's workspace, and runs the demo."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.resources import bundled
from dedupe_lab.core.settings import Settings
from dedupe_lab.reports.blocks import render
from dedupe_lab.reports.pages import page_title, write_page
from dedupe_lab.version import __version__

_TEMPLATES = {
    "dedupe-lab.toml": "dedupe-lab.toml",
    "workflow.yml": ".github/workflows/dedupe-lab.yml",
    "requirements.txt": "requirements.txt",
    "gitignore": ".gitignore",
}
_SAMPLES = ("failure_patterns", "test_cases", "ci_failures")


def init(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files written, and those left alone because they were there."""
    templates = Path(str(files("dedupe_lab.reports") / "templates" / "workspace"))
    wanted = {folder / target: templates / name for name, target in _TEMPLATES.items()}
    for name in ("notebooks", "data"):
        top = bundled(name)
        shipped = (path.relative_to(top) for path in sorted(top.rglob("*")) if path.is_file())
        wanted |= {folder / name / path: top / path for path in shipped if not path.parts[0].startswith(".")}
    # A link that leads nowhere is also a user's.
    kept = [target for target in wanted if target.exists() or target.is_symlink()]
    written = [target for target in wanted if target not in kept]
    for target in written:
        with Writer("init", keeps_receipts=False).writing(target) as scratch:
            origin = _installed_from() if target == folder / "requirements.txt" else ""
            scratch.write_bytes(wanted[target].read_bytes() + origin.encode())
    return written, kept


def _installed_from() -> str:
    """The package is on no index, so CI must install it from where this copy came from, if that was a git address."""
    import json
    from importlib.metadata import distribution

    origin = json.loads(distribution("dedupe-lab").read_text("direct_url.json") or "{}")
    shared = "vcs_info" in origin and not origin["url"].startswith("file:")
    return f"dedupe-lab @ git+{origin['url']}@{origin['vcs_info']['commit_id']}\n" if shared else ""


def demo(out: Path, settings: Settings, force: bool = False) -> Iterator[str]:
    """Ingest the sample patterns into a store, and report on each kind. Yields progress, and last the report's path."""
    from dedupe_lab.reports.evaluate import evaluate
    from dedupe_lab.reports.gates import Gates
    from dedupe_lab.workflows.ingest import ingest

    writer = Writer("demo", lambda path: page_title(path) == "Demo", force)
    writer.check(out / "index.html")
    data, store = bundled("data"), out / "demo.duckdb"
    result = ingest([data / "raw" / "failure_patterns.jsonl"], settings.model_copy(update={"store": str(store)}))
    yield f"Ingested {result.read} sample failure patterns: {result.created} new suggestions, {result.merged} merged."
    yield f"  See them with: dedupe-lab suggestions list --store {store}"
    yield f"  Or review them in a browser: dedupe-lab serve --store {store}"
    findings = []
    for name in _SAMPLES:
        report = evaluate(data / "eval" / name, out / name, settings, Gates(), force=force)
        findings.append(
            (f"{name}/index.html", name.replace("_", " ").capitalize().replace("Ci ", "CI "), report.verdict)
        )
        yield f"{findings[-1][1]}: {report.verdict}"
    about = "The sample data is model-written and model-labelled, and is full of look-alikes on purpose."
    body = render("index.html", title="dedupe-lab demo", answer=about, gates=(), chart="", tables={}, findings=findings)
    write_page(writer, out / "index.html", "Demo", body, {"Made by": f"dedupe-lab {__version__}"}, {})
    yield str((out / "index.html").resolve())
