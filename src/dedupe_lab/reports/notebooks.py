"""Runs notebooks through papermill, and turns them into pages with the code hidden."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from markupsafe import Markup

from dedupe_lab.core.errors import DedupeLabError
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.resources import bundled

TITLES = {
    "01_ingestion": "Ingestion",
    "02_threshold_sweep": "Threshold sweep",
    "03_retrieval": "Retrieval",
    "04_false_merges": "False merges",
    "05_comparison": "Comparison",
    "06_calibration": "Calibration",
    "08_reuse": "Reuse",
    "09_store": "Store",
}
_NOT_ON_PAGES = "notebook-only"


@dataclass(frozen=True)
class Executed:
    name: str
    body: Markup
    answer: str
    figures: dict[str, Any]


def run_all(
    parameters: Mapping[str, Mapping[str, Any]],
    out: Path,
    source: Path | None,
    environment: Mapping[str, str],
    writer: Writer,
) -> list[Executed]:
    """`parameters` holds each notebook's. A notebook in `source` stands in for the packaged one of that name."""
    from papermill.iorw import local_file_io_cwd

    def run(name: str) -> Any:
        own = source / f"{name}.ipynb" if source else None
        path = own if own and own.exists() else bundled("notebooks") / f"{name}.ipynb"
        return _execute(path, out / path.name, parameters[name], writer)

    # papermill keeps one working folder for the process; unless it is pinned, its threads restore it out of order.
    with _environment(environment), local_file_io_cwd(), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        return [_read(name, notebook) for name, notebook in zip(parameters, pool.map(run, parameters), strict=True)]


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    """What may hold a password reaches the kernels this way, because parameters are written into the notebooks."""
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update({name: before[name] for name in values if name in before})


@cache
def _kernel_manager() -> type:
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager

    class OwnInterpreter(AsyncKernelManager):
        """A user's own "python3" kernel may be another environment, without this package."""

        def __init__(self, **options: Any) -> None:
            super().__init__(**options, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))

    return OwnInterpreter


def _execute(path: Path, out: Path, parameters: Mapping[str, Any], writer: Writer) -> Any:
    import papermill

    with writer.writing(out) as scratch:
        try:
            return papermill.execute_notebook(
                path,
                scratch,
                dict(parameters),
                kernel_name="python3",
                progress_bar=False,
                shutdown_kernel="immediate",
                request_save_on_cell_execute=False,
                kernel_manager_class=_kernel_manager(),
                extra_arguments=["--HistoryManager.enabled=False", "--log-level=ERROR"],
            )
        except papermill.PapermillExecutionError as error:
            # The run is kept, so that the failure can be read in it.
            failure = f"{path.name} failed: {error.ename}: {error.evalue} (the run is in {out})"
    raise DedupeLabError(failure)


def _read(name: str, notebook: Any) -> Executed:
    from nbconvert import HTMLExporter

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    marked = (output.get("metadata", {}).get("text/html", {}).get("dedupe_lab") for output in outputs)
    answers = list(filter(None, marked))
    notebook.cells = [cell for cell in notebook.cells if _NOT_ON_PAGES not in cell.metadata.get("tags", ())]
    for cell in notebook.cells:
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    figures = {key: value for answer in answers for key, value in answer["figures"].items()}
    return Executed(
        name, Markup(exporter.from_notebook_node(notebook)[0]), answers[0]["answer"] if answers else "", figures
    )
