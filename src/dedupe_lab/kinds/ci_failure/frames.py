"""Stack frames and test names, out of the logs of common runtimes."""

import re
from dataclasses import dataclass

_FRAMES = [
    # JVM and .NET
    re.compile(r"^\s*at (?:[\w.@]+/+)?(?P<file>[\w.$+`]+)\.(?P<function>[\w$<>]+)\([^)]*?(?::(?P<line>\d+))?\)"),
    # Node
    re.compile(
        r"^\s*at (?:(?:async |new )?(?P<function>\S+)(?: \[as \w+\])? \()?(?P<file>[^\s()]+?):(?P<line>\d+):\d+"
    ),
    # Python, as the interpreter and as pytest print it
    re.compile(r'^\s*File "(?P<file>[^"]+)", line (?P<line>\d+), in (?P<function>\S+)'),
    re.compile(r"^(?P<file>\S+\.py):(?P<line>\d+): (?:in (?P<function>\S+)|\w*$)"),
    # Ruby, Go and Rust
    re.compile(r"^\s*(?:from |# )?(?P<file>\S+\.rb):(?P<line>\d+):in [`'](?P<function>[^']+)'$"),
    re.compile(r"^\s+(?P<file>/\S+\.go):(?P<line>\d+)(?: \+0x\w+)?$(?P<function>)"),
    re.compile(r"panicked at (?P<file>\S+\.rs):(?P<line>\d+)(?P<function>)"),
]
_LIBRARY = re.compile(
    r"^(?:java|javax|jakarta|jdk|sun|com\.sun|junit|kotlin|scala|groovy|System|Microsoft|Xunit|NUnit|io\.cucumber"
    r"|net\.bytebuddy|org\.(?:junit|testng|hamcrest|assertj|opentest4j|gradle|spockframework|apache\.(?:tools|maven)))\."
    r"|node_modules/|^node:|^internal/|-packages/|/lib/python\d|^<frozen|/gems/|/go/(?:src|pkg)/|/x64/src/|/rustc/|\.cargo/"
)
_TEST_CODE = re.compile(
    r"(?:Tests?|TestCase|TestBase|IT|Spec)(?:\$|\d*$)|(?:^|[./])Test[A-Z]|(?:^|/)(?:tests?|__tests__|spec)/"
    r"|(?:^|/)test_|[._](?:test|spec)\."
)
_TEST_ID = re.compile(r"(?P<suite>[\w./$-]+(?:::\w+)*)(?:::|#)(?P<name>[A-Za-z_][^\[(]*)")
# A report's suites and tests may have any names. Parameters in brackets are left off.
TEST_SEPARATOR = " › "
_PARAMETERS = r"(?:(?<=\w)(?:\([^()]*\))?(?:\[.*\])?)?"
_REPORTED_TEST = re.compile(rf"(?:(?P<suite>.*){TEST_SEPARATOR}|› )(?P<name>.+?){_PARAMETERS}$")
_FAILED_TESTS = [
    re.compile(r"^(?:FAILED|ERROR) (?P<suite>\S+\.py(?:::[A-Z]\w*)?)::(?P<name>\w+)"),
    re.compile(r"^\s*--- FAIL: (?P<suite>)(?P<name>\w+)"),
    re.compile(r"^(?:test |---- )(?P<suite>[\w:]*?)(?:::)?(?P<name>\w+) (?:\.\.\. FAILED|stdout ----)"),
    re.compile(r"^\s*● (?!Test suite|Console)(?:(?P<suite>[^›]+) › )?(?P<name>.+)"),
    re.compile(r"^(?P<suite>[\w.]+) > (?P<name>.+?)(?:\(\))? FAILED"),
    re.compile(r"^(?:\[ERROR\] )?(?P<suite>[\w.]+)\.(?P<name>[a-z]\w+)\s+(?:-- )?Time elapsed.*<<< "),
]


@dataclass(frozen=True, slots=True)
class Frame:
    file: str
    function: str
    line: str
    in_test: bool

    def __str__(self) -> str:
        return f"{self.file}.{self.function}" if self.function else self.file


def parse_frame(line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(line) for pattern in _FRAMES)), None)


def own_frames(found: list[re.Match[str]]) -> tuple[Frame, ...]:
    """The project's own frames, innermost first: no runtime, test runner, package or exception factory."""
    if found and found[0]["file"].endswith(".py"):
        found = found[::-1]
    return tuple(
        Frame(
            _short(match["file"]), match["function"] or "", match["line"] or "", bool(_TEST_CODE.search(match["file"]))
        )
        for match in found
        if not _LIBRARY.search(match["file"]) and not match["file"].endswith(("Exception", "Error"))
    )


def failing_tests(failed_steps: list[str], lines: list[str]) -> frozenset[tuple[str, str]]:
    """(suite, name) of each failing test."""
    found = [_REPORTED_TEST.match(step[:1000]) or _TEST_ID.match(step) for step in failed_steps]
    found += [pattern.match(line) for line in lines for pattern in _FAILED_TESTS]
    return frozenset((_short(match["suite"] or ""), match["name"].strip()) for match in found if match)


def names_a_test(line: str) -> bool:
    return any(pattern.match(line) for pattern in _FAILED_TESTS)


def _short(path: str) -> str:
    """A file without its folders, or a class without its package."""
    name = path.replace("\\", "/").rsplit("/", 1)[-1]
    last = name.rsplit(".", 1)[-1]
    return last if last[:1].isupper() and "::" not in name else name
