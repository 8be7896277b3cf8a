"""What a group's records have in common, and where they differ."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dedupe_lab.core.model import Record
from dedupe_lab.kinds.fields import field_text
from dedupe_lab.matching.parsing import parse_record
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.wording import read_wording
from dedupe_lab.workflows.engine import Engine

_MOST_WORDS, _MOST_EXAMPLES, _EXAMPLE_CHARACTERS = 15, 5, 60
# Such as "STEPS:", which every text of its kind has.
_HEADING = re.compile(r"(?m)^[A-Z]+:")

# A name and a value.
Fact = tuple[str, str]


@dataclass(frozen=True)
class Comparison:
    """Each line is a name with its values, such as `status code: 504`. One that differs says how many have it."""

    shared: tuple[str, ...]
    differing: tuple[str, ...]


def compare_members(members: Sequence[Record], engine: Engine) -> Comparison:
    """By their typed values, their severity and equal fields, their metadata, and their words."""
    profiles = [parse_record(record, engine.kind, engine.policy) for record in members]
    holders: Counter[Fact] = Counter()
    # "HTTP 503" is a status code and "(503)" is a number, and they are one value all the same.
    types = {value.text: value.type for profile in reversed(profiles) for value in profile.values}
    for record, profile in zip(members, profiles, strict=True):
        names = (*engine.kind.equal_fields, "severity", "job", "workflow", *record.metadata)
        facts = [(name.replace("_", " "), text) for name in names if (text := field_text(record, name))]
        holders.update(dict.fromkeys([*facts, *((types[value.text], value.text) for value in profile.values)], 1))
    shared = _lines({fact: "" for fact, count in holders.items() if count == len(members)})
    differing = _lines({fact: f" (in {count:,})" for fact, count in holders.most_common() if count < len(members)})
    wordings = [read_wording(_HEADING.sub("", profile.text)) for profile in profiles]
    common = frozenset.intersection(*(wording.content for wording in wordings))
    named = {word for line in shared for word in read_wording(line).content}
    words = [wordings[0].show(stem) for stem in dict.fromkeys(wordings[0].stems) if stem in common - named]
    if words and len(members) > 1:
        shared.append(_line("words", words, _MOST_WORDS))
    return Comparison(tuple(shared), tuple(differing))


def _lines(facts: Mapping[Fact, str]) -> list[str]:
    """A line for each name. Each fact comes with a remark."""
    by_name = defaultdict(list)
    for (name, text), remark in facts.items():
        by_name[name].append(shorten(text, _EXAMPLE_CHARACTERS) + remark)
    return [_line(name, values, _MOST_EXAMPLES) for name, values in by_name.items()]


def _line(name: str, values: Sequence[str], most: int) -> str:
    return f"{name}: {', '.join(values[:most])}" + (f" and {len(values) - most:,} more" if len(values) > most else "")
