"""Logs and reports as CI systems and runners print them."""

from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

STAMP = "2026-03-04T10:00:00.1234567Z"
MISSING = "ModuleNotFoundError: No module named 'yaml'"
UNDEFINED = "src/cart.ts(14,7): error TS2304: Cannot find name 'subtotal'."
CHATTER = "\n".join(f"Compiling module {name} of the workspace" for name in ("core", "forms", "charts", "mail"))


def save(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def actions(*steps, job="build"):
    """Each step is its command, its output and its exit code."""
    lines = ["Current runner version: '2.322.0'", f"Complete job name: {job}"]
    for command, output, code in steps:
        lines += [f"##[group]Run {command}", command, "##[endgroup]", *output.split("\n")]
        lines += [f"##[error]Process completed with exit code {code}."] * bool(code)
    return "".join(f"{STAMP} {line}\n" for line in [*lines, "Post job cleanup.", "Cleaning up orphan processes"])


def failed(output, command="make test", code=1, job="build"):
    return actions(("make deps", CHATTER, 0), (command, output, code), job=job)


def run_view(**jobs):
    lines = ((job, line) for job, log in jobs.items() for line in log.splitlines(keepends=True))
    return "".join(f"{job}\tUNKNOWN STEP\t{line}".replace("\x1b", "^[") for job, line in lines)


def gitlab(output, code=1):
    ending = f"\x1b[31;1mERROR: Job failed: exit code {code}\x1b[0;m" if code else "\x1b[32;1mJob succeeded\x1b[0;m"
    return (
        "\x1b[0KRunning with gitlab-runner 17.4.0\x1b[0;m\nsection_start:1:step_script\r\x1b[0K"
        f'Executing "step_script" stage of the job script\n$ make test\n{output}\n'
        f"Cleaning up project directory and file based variables\n{ending}\n"
    )


def jenkins(output, code=1, post=""):
    ending = f"ERROR: script returned exit code {code}\nFinished: FAILURE" if code else "Finished: SUCCESS"
    return (
        f"Started by timer\n[Pipeline] {{ (Test)\n[Pipeline] sh\n+ make test\n{output}\n[Pipeline] }}\n"
        f"[Pipeline] {{ (Declarative: Post Actions)\n{post}\n[Pipeline] End of Pipeline\n{ending}\n"
    )


def travis(output, code=1):
    return (
        f"travis_time:start:0a1b\r\x1b[0K$ make test\n{output}\ntravis_time:end:0a1b:duration=9\r\x1b[0K\n"
        f'\x1b[31;1mThe command "make test" exited with {code}.\x1b[0m\n\nDone. Your build exited with {code}.\n'
    )


def pytest_output(passed=3, **errors):
    lines = [f"tests/test_shop.py {'.' * passed}{'F' * len(errors)}    [100%]", "", "=== FAILURES ==="]
    for name, error in errors.items():
        lines += [f"_____ {name} _____", "", f"    def {name}():", ">       run()", f"E       {error}", ""]
        lines += [f"tests/test_shop.py:{len(name)}: {error.partition(':')[0].replace(' ', '')[:14]}"]
    lines += ["=== short test summary info ==="]
    lines += [f"FAILED tests/test_shop.py::{name} - {error}" for name, error in errors.items()]
    return "\n".join([*lines, f"=== {len(errors)} failed, {passed} passed in 0.{passed}s ==="])


def case(name, message=None, suite="shop.CartTest", tag="failure", text=""):
    fault = "" if message is None else f"<{tag} message={quoteattr(message)}>{escape(text)}</{tag}>"
    return f"<testcase classname={quoteattr(suite)} name={quoteattr(name)}>{fault}</testcase>"


def junit(*cases):
    return f'<?xml version="1.0"?>\n<testsuites><testsuite name="all">{"".join(cases)}</testsuite></testsuites>'
