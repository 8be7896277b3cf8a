"""The package as a newcomer gets it."""

import json
import os
import re
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from samples import ROOT

import dedupe_lab as dl
from dedupe_lab.core.settings import Settings


@pytest.mark.parametrize("page", ["README.md", "docs/matching.md"])
def test_a_pages_example_prints_what_it_says(page, monkeypatch, capsys):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    monkeypatch.chdir(ROOT)
    exec(example, {})
    assert capsys.readouterr().out.splitlines()[-1] == example.rpartition("# ")[2].strip()


def test_the_reference_names_every_setting_and_public_function():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in (*Settings.model_fields, *dl.__all__) if f"`{name}" not in reference] == ["__version__"]


def test_the_wheel_runs_the_demo_and_init_outside_the_checkout():
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT],
        check=True,
        capture_output=True,
    )
    venv.create("env")
    python = Path("env/bin/python").absolute()
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index"]
    subprocess.run([*install, *Path("dist").glob("*.whl")], check=True, capture_output=True)
    # The dependencies are borrowed. A plain path does not bring the checkout's editable install with it.
    next(Path("env/lib").glob("*/site-packages")).joinpath("borrowed.pth").write_text(
        os.linesep.join(site.getsitepackages())
    )
    Path("env/share").symlink_to(Path(sys.prefix, "share"))

    def run(*command):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    assert str(ROOT) not in run(python, "-c", "import dedupe_lab; print(dedupe_lab.__file__)")
    report = Path(run("env/bin/dedupe-lab", "demo").splitlines()[-1])
    for name in ("failure_patterns", "test_cases", "ci_failures"):
        policies = json.loads((report.parent / name / "metrics.json").read_text())["policies"]
        assert (
            name in report.read_text()
            and policies["guarded"]["false_merge_rate"] < policies["cosine"]["false_merge_rate"]
        )
    run("env/bin/dedupe-lab", "init", "lab")
    assert "matches the manifest" in run("env/bin/dedupe-lab", "data", "check", "lab/data")
    assert Path("lab/notebooks/07_labelling.ipynb").exists() and Path("lab/.github/workflows/dedupe-lab.yml").exists()
