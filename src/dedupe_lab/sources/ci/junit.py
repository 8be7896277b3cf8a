"""The failing tests of a JUnit XML report, streamed."""

import re
from collections.abc import Iterator
from typing import TextIO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from dedupe_lab.core.errors import InputError
from dedupe_lab.kinds.ci_failure.lines import plain
from dedupe_lab.sources.ci.failed_tests import FailedTest
from dedupe_lab.sources.rows import MAX_NESTING, TOO_DEEP
from dedupe_lab.text.normalize import collapse

_SUITES = ("testsuites", "testsuite", "testrun")
_OTHER_REPORTS = {"test-run": "NUnit", "test-results": "NUnit", "assemblies": "xUnit.net", "TestRun": "VSTest"}
_TESTS_BEFORE = "tests before"
_FAULTS = ("failure", "error")
# Runners copy colour codes into their reports, and XML allows them neither raw nor as references.
_ESCAPE = re.compile(r"\x1b|&#0*27;|&#x0*1[bB];|#x1B(?=\[)")
_ILLEGAL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#0*(?:[0-8]|1[124-9]|2\d|3[01]);|&#x0*(?:[0-8bcefBCEF]|1[\da-fA-F]);"
)


class NotAReport(InputError):
    """XML of another kind."""


class _Legal:
    def __init__(self, file: TextIO) -> None:
        self._file, self._has_begun = file, False

    def read(self, size: int) -> str:
        text = self._file.read(1 << 20) + self._file.readline(1 << 20)
        text, self._has_begun = text if self._has_begun else text.lstrip(), True
        return _ILLEGAL.sub("", _ESCAPE.sub("^[", text))


def read_junit(file: TextIO, source: str) -> Iterator[FailedTest]:
    """A test that passed on a retry has `flakyFailure` or `rerun` elements only, and gives nothing."""
    above: list[Element] = []
    tests_seen = 0
    try:
        for event, element in iterparse(_Legal(file), ("start", "end")):
            if event == "start":
                element.tag = element.tag.rpartition("}")[2]
                _check(element, len(above), source)
                element.set(_TESTS_BEFORE, str(tests_seen))
                above.append(element)
                continue
            above.pop()
            if element.tag in ("testcase", *_SUITES):
                has_tests = element.tag == "testcase" or tests_seen > int(element.attrib[_TESTS_BEFORE])
                if failed := _failure_of(element, above, has_tests):
                    yield failed
                tests_seen += has_tests or bool(failed)
                element.clear()
            elif element.tag == "properties":
                element.clear()
    except DefusedXmlException:
        raise InputError(f"{source}: the XML declares entities, which are not read") from None
    except ParseError as error:
        raise InputError(f"{source}: not valid XML: {error}. Was the run stopped while it wrote the report?") from None


def _check(element: Element, depth: int, source: str) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"{source}: the XML {TOO_DEEP}")
    if not depth and element.tag in _OTHER_REPORTS:
        raise InputError(f"{source}: this is a report of {_OTHER_REPORTS[element.tag]}; write JUnit XML instead")
    if not depth and element.tag not in (*_SUITES, "testcase"):
        raise NotAReport(f"{source}: this XML is no JUnit report, since it starts with <{element.tag}>")


def _failure_of(element: Element, above: list[Element], has_tests: bool) -> FailedTest | None:
    faults = [child for child in element if child.tag in _FAULTS]
    is_marked = element.tag == "testcase" and element.get("status", "").lower().startswith(("fail", "error"))
    # A runner that crashed may have counted an error, and listed no test.
    is_counted = not has_tests and any(element.get(count, "").strip("0") for count in ("errors", "failures"))
    if not (faults or is_marked or is_counted):
        return None
    name = collapse(plain(element.get("name", "")))
    around = next((found for parent in reversed(above) if (found := plain(parent.get("name", "")))), "")
    output = "\n".join(filter(None, ("".join(fault.itertext()).strip() for fault in faults)))
    if "\n" not in output:
        # With no trace, what the test printed is all there is to go by.
        printed = (child.text or "" for child in element if child.tag in ("system-out", "system-err"))
        output = "\n".join([output, *printed])
    messages = tuple(dict.fromkeys(filter(None, map(_message, faults))))
    if element.tag != "testcase":
        return FailedTest(name or around or "unnamed suite", "", messages, output)
    suite = collapse(plain(element.get("classname") or element.get("class") or ""))
    # jest-junit repeats the test's name as its class.
    return FailedTest(around if suite in ("", name) else suite, name or "unnamed test", messages, output)


def _message(fault: Element) -> str:
    """As the first line of a trace has it, with the exception's type before its message."""
    kind, message = fault.get("type", "").strip(), fault.get("message", "").strip()
    is_exception = kind.endswith(("Error", "Exception", "Failure")) and kind not in ("Error", "Failure")
    if is_exception and message and kind.rpartition(".")[2] not in message:
        return f"{kind}: {message}"
    return message or ("" if fault.text and fault.text.strip() else kind)
