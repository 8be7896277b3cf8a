"""Runs notebooks through papermill, and turns them into pages with the code hidden."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from markupsafe import Markup

from dedupe_lab.core.errors import DedupeLabError
from dedupe_lab.core.machine import cores_to_fill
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

    workers, notebooks = min(4, cores_to_fill()), {}
    waiting: SimpleQueue[str] = SimpleQueue()
    for name in (*parameters, *[""] * workers):
        waiting.put(name)

    def work() -> None:
        with open_kernel() as shared:
            while name := waiting.get():
                own = source / f"{name}.ipynb" if source else None
                path = own if own and own.exists() else bundled("notebooks") / f"{name}.ipynb"
                # Starting a kernel takes as long as most notebooks do. A user's own may leave anything behind in one.
                with open_kernel() if path == own else nullcontext(shared) as kernel:
                    notebooks[name] = _execute(path, out / path.name, parameters[name], writer, kernel)

    # papermill keeps one working folder for the process; unless it is pinned, its threads restore it out of order.
    with _environment(environment), local_file_io_cwd(), ThreadPoolExecutor(workers) as pool:
        for working in [pool.submit(work) for _ in range(workers)]:
            working.result()
    return [_read(name, notebooks[name]) for name in parameters]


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


@contextmanager
def open_kernel() -> Iterator[Any]:
    """It starts with the first notebook that it is given."""
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from jupyter_core.utils import run_sync

    clients = []

    class Manager(AsyncKernelManager):
        """papermill leaves its client open when the kernel is not its own."""

        def client(self, **options: Any) -> Any:
            clients.append(super().client(**options))
            return clients[-1]

    # A user's own "python3" kernel may be another environment, without this package.
    manager = Manager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    try:
        yield manager
    finally:
        for client in clients:
            client.stop_channels()
        if manager.has_kernel:
            run_sync(manager.shutdown_kernel)(now=True)


def _execute(path: Path, out: Path, parameters: Mapping[str, Any], writer: Writer, kernel: Any) -> Any:
    import papermill

    with writer.writing(out) as scratch:
        try:
            return papermill.execute_notebook(
                path,
                scratch,
                dict(parameters),
                kernel_name="python3",
                progress_bar=False,
                request_save_on_cell_execute=False,
                km=kernel,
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
