"""The labelling notebook in JupyterLab, in a real browser."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from samples import read_jsonl
from servers import free_port, is_listening, wait_until


@pytest.fixture
def lab(cli):
    cli("init", ".")
    port = free_port()
    options = (
        f"--no-browser --allow-root --ip 127.0.0.1 --port {port} --IdentityProvider.token= --expose-app-in-browser"
    )
    offline = [
        "--LabApp.news_url=",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    own = {
        name: str(Path(".jupyter").resolve()) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    }
    path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    command = [sys.executable, "-m", "jupyterlab", *options.split(), *offline]
    with subprocess.Popen(command, env=os.environ | own | path, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}/lab/tree/notebooks"
        finally:
            server.terminate()


def test_the_notebook_has_pairs_as_it_opens_and_takes_clicks_and_keys(lab, page, cli):
    def saved():
        return [row["label"] for row in read_jsonl("data/eval/support_tickets/eval_pairs_v1.jsonl")]

    def shows(text):
        expect(page.get_by_text(text)).to_be_visible(timeout=120_000)

    page.set_viewport_size({"width": 1300, "height": 1600})
    page.goto(f"{lab}/07_labelling.ipynb")
    shows("| Idle")
    page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells') }")
    shows("Pair 1 of")
    page.get_by_role("button", name="Same (s)").dblclick()
    shows("Pair 2 of")
    expect(page.get_by_placeholder("Click here to use the keys")).to_be_focused()
    page.keyboard.press("d")
    shows("Saved different for pair 2")
    assert saved() == ["dup", "not_dup"]
    page.keyboard.press("u")
    shows("Withdrew pair 2")
    assert saved() == ["dup"]
    page.get_by_role("button", name="Skip (k)").click()
    shows("Pair 3 of")
    assert [cli("data", command).status for command in ("check", "build")] == [0, 0]
