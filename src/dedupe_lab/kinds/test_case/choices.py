"""Tells a value that the tester made up from one of the program's own words, such as a role, a state or a format."""

from collections.abc import Sequence

from dedupe_lab.kinds.test_case.chances import odds
from dedupe_lab.kinds.test_case.meanings import shipped_meanings, terms, unit
from dedupe_lab.kinds.test_case.renaming import Change, form_of
from dedupe_lab.kinds.test_case.signals import Signals
from dedupe_lab.text.words import is_content

# The log odds from which a renaming is taken for another choice. A doubt costs less than a false merge.
CHOICE_BAR = 0.0
_CONTEXT_CHARACTERS = 80


def is_choice(change: Change) -> bool:
    if form_of(change.old) == "address" or change.old.casefold() == change.new.casefold():
        return False
    step = change.steps[0]
    before, _, after = f"{step.text}\n{step.argument}".partition(change.old)
    return (
        sum(odds("choice", value_signals(before, value, after)) for value in (change.old, change.new)) / 2 > CHOICE_BAR
    )


def value_signals(before: str, value: str, after: str) -> Signals:
    """What the value means, what the words around it mean, and how it is spelt."""
    words = [term for term in terms(value[:_CONTEXT_CHARACTERS]) if not term[0].isdigit()]
    earlier, later = terms(before[-_CONTEXT_CHARACTERS:]), terms(after[:_CONTEXT_CHARACTERS])
    near = [*earlier[-2:], *later[:1]]
    return {
        **_meaning("value", words),
        **_meaning("beside", near),
        **_meaning("phrase", list(filter(is_content, earlier + later))),
        "unknown words": sum(word not in shipped_meanings() for word in words) / max(1, len(words)),
        "digits": any(map(str.isdigit, value)),
        "capitals": value.isupper(),
        "lower case": value.islower(),
        "dotted": "." in value.strip("."),
        "words": min(len(value.split()), 4) / 4,
    }


def _meaning(name: str, some: Sequence[str]) -> Signals:
    meanings = shipped_meanings()
    direction = unit(meanings.directions(term for term in some if term in meanings).sum(axis=0))
    return {f"{name} {at}": part for at, part in enumerate(direction.tolist())}
