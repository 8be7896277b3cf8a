"""Whether two step phrases say the same."""

import re
from dataclasses import replace

from dedupe_lab.kinds.test_case.meanings import shipped_meanings
from dedupe_lab.kinds.test_case.steps import SLOT, Step
from dedupe_lab.text import alignment, lexicon
from dedupe_lab.text.words import SYNONYMS, is_content

# At this likeness, two phrases are listed as one.
SAME_PHRASE = 0.55
_LISTED_SYNONYM = 0.9
# Small words that change what a step does.
_DECIDING = frozenset({"against", "only", "some", "all", "before", "after"})
_MARK = re.compile(r"[^\w\s'-]")
_NEGATING_PREFIXES = ("un", "non", "dis", "de", "in")


def without_values(step: Step) -> Step:
    pieces = list(step.pieces)
    pieces[1::2] = [f'"{SLOT}"' if value[0] in "\"'`" else SLOT for value in pieces[1::2]]
    return replace(step, text="".join(pieces), pieces=tuple(pieces), argument=SLOT * bool(step.argument))


def phrase_likeness(one: Step, other: Step) -> float:
    """How well the worst matched word of either is matched by a word that only the other has. 1 if there is none."""
    ours, theirs = ({term for term in step.phrase_terms if is_content(term)} for step in (one, other))
    if not (ours and theirs) or _grammar(one) != _grammar(other) or _are_opposed(one, other):
        return 0.0
    here, there = sorted(ours - theirs), sorted(theirs - ours)
    matches = [*(_match(term, there) for term in here), *(_match(term, here) for term in there)]
    return min(matches, default=1.0)


def _grammar(step: Step) -> tuple[object, ...]:
    """What must agree for one step definition to serve both."""
    said = (
        _DECIDING.intersection(step.phrase_terms),
        _MARK.findall(step.template),
        step.negations,
        step.phase == "assertion",
    )
    return step.pieces[1::2], step.argument, step.phase != "assertion" and step.words[:1] == ("i",), said


def _are_opposed(one: Step, other: Step) -> bool:
    changed = set(one.words) ^ set(other.words)
    if any(prefix + word in changed for word in changed for prefix in _NEGATING_PREFIXES):
        return True
    # "to the cart" and "from the cart"
    if len(changed & lexicon.DIRECTIONS) > 1 and "from" in changed:
        return True
    return bool(alignment.antonym(one.wording, other.wording) or alignment.swapped_roles(one.wording, other.wording))


def _match(term: str, others: list[str]) -> float:
    meanings = shipped_meanings()
    closest = float((meanings.directions([term]) @ meanings.directions(others).T).max(initial=0))
    return max(closest, _LISTED_SYNONYM * (not SYNONYMS.get(term, frozenset()).isdisjoint(others)))
