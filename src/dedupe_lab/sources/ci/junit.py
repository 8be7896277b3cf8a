"""The failing tests of a JUnit XML report, streamed."""

import re
from collections.abc import Iterator
from typing import TextIO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from dedupe_lab.core.errors import InputError
from dedupe_lab.sources.ci.failed_tests import FailedTest
from dedupe_lab.sources.rows import MAX_NESTING, TOO_DEEP

_SUITES = ("testsuites", "testsuite", "testrun")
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
    try:
        for event, element in iterparse(_Legal(file), ("start", "end")):
            if event == "start":
                element.tag = element.tag.rpartition("}")[2].lower()
                if not above and element.tag not in (*_SUITES, "testcase"):
                    raise NotAReport(f"{source}: this XML is no JUnit report, since it starts with <{element.tag}>")
                if len(above) > MAX_NESTING:
                    raise InputError(f"{source}: the XML {TOO_DEEP}")
                above.append(element)
                continue
            above.pop()
            if element.tag in ("testcase", *_SUITES):
                if failed := _failure_of(element, above):
                    yield failed
                if above:
                    above[-1].remove(element)
    except DefusedXmlException:
        raise InputError(f"{source}: the XML declares entities, which are not read") from None
    except ParseError as error:
        raise InputError(f"{source}: not valid XML: {error}. Was the run stopped while it wrote the report?") from None


def _failure_of(element: Element, above: list[Element]) -> FailedTest | None:
    faults = [child for child in element if child.tag in _FAULTS]
    if not faults and element.get("status", "").lower() not in ("fail", "failed", "failure", "error"):
        return None
    name = " ".join(element.get("name", "").split())
    around = next((found for parent in reversed(above) if (found := parent.get("name"))), "")
    output = "\n".join(filter(None, ("".join(fault.itertext()).strip() for fault in faults)))
    if "\n" not in output:
        # With no trace, what the test printed is all there is to go by.
        printed = (child.text or "" for child in element if child.tag in ("system-out", "system-err"))
        output = "\n".join([output, *printed])
    messages = tuple(dict.fromkeys(filter(None, map(_message, faults))))
    if element.tag != "testcase":
        return FailedTest(name or around, "", messages, output)
    suite = " ".join((element.get("classname") or element.get("class") or "").split())
    # jest-junit repeats the test's name as its class.
    return FailedTest(around if suite in ("", name) else suite, name or "unnamed test", messages, output)


def _message(fault: Element) -> str:
    """As the first line of a trace has it, with the exception's type before its message."""
    kind, message = fault.get("type", "").strip(), fault.get("message", "").strip()
    is_exception = kind.endswith(("Error", "Exception", "Failure")) and kind not in ("Error", "Failure")
    if is_exception and message and kind.rpartition(".")[2] not in message:
        return f"{kind}: {message}"
    return message or ("" if fault.text and fault.text.strip() else kind)
