"""Aligns two texts word by word and judges the words that differ."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from rapidfuzz.distance import Indel

from dedupe_lab.core.model import Conflict
from dedupe_lab.text import lexicon
from dedupe_lab.text.normalize import shorten
from dedupe_lab.text.wording import Wording
from dedupe_lab.text.words import PUNCTUATION, SYNONYMS, is_content, opposites, stem

_SYMMETRIC = frozenset({"and", "or", "nor", "with", "vs", "versus"}) | PUNCTUATION
_BE = frozenset({"is", "are", "was", "were"})
_INSTEAD = frozenset({"instead"})
_CALLS = frozenset(map(stem, ("call", "invoke", "use", "run", "execute", "select", "pick", "choose")))
_LONGEST_SWAP = 120
_ROLE_WORDS = 4
_MOST_RIVAL_WORDS = 8
# With this share of their words in the same order, two texts were written from one sentence.
_SHARED_FRAME = 0.5

Span = tuple[int, int, int, int]


def differing_spans(ours: Sequence[str], theirs: Sequence[str]) -> Iterator[Span]:
    """(start, end) in each text of every stretch between two aligned runs."""
    our_end = their_end = 0
    for block in Indel.opcodes(ours, theirs).as_matching_blocks():
        if block.a > our_end or block.b > their_end:
            yield our_end, block.a, their_end, block.b
        our_end, their_end = block.a + block.size, block.b + block.size


def negation(ours: Wording, theirs: Wording) -> Conflict | None:
    """One text denies a word that the other affirms, and the other has no negative word of its own for it."""
    for one, other in ((ours, theirs), (theirs, ours)):
        denied = (one.negated - other.negated) & other.content
        if denied and not (other.negatives - one.negatives - lexicon.NEGATIONS) and not _restated(one, other):
            word = one.show(min(denied, key=one.stems.index))
            return Conflict("negation", *((f"not {word}", word) if one is ours else (word, f"not {word}")))
    return None


def _restated(one: Wording, other: Wording) -> bool:
    """The other text negates something too, in words that this one lacks: "not contain nuts" and "no nuts"."""
    fresh = other.negated - one.content
    return bool(fresh) or (bool(one.negated & other.negated) and _negations(one) == _negations(other))


def _negations(wording: Wording) -> int:
    return sum(word in lexicon.NEGATIONS for word in wording.stems)


def antonym(ours: Wording, theirs: Wording) -> Conflict | None:
    """Each text has a word that the other lacks, and the two are opposites. "Not valid" and "invalid" agree."""
    only_theirs = theirs.content - ours.content
    for word in sorted(word for word in ours.content - theirs.content if not only_theirs.isdisjoint(opposites(word))):
        for other in sorted(opposites(word) & only_theirs):
            if (word in ours.negated) == (other in theirs.negated):
                return Conflict("opposite", ours.show(word), theirs.show(other))
    here, there = ours.function_words - theirs.function_words, theirs.function_words - ours.function_words
    for pair in lexicon.CONTRASTS if here and there else ():
        for word, other in (pair, pair[::-1]):
            if word in here and other in there:
                return Conflict("opposite", word, other)
    return None


def swapped_roles(ours: Wording, theirs: Wording) -> Conflict | None:
    """The same words trade places around the same link: "from A to B" and "from B to A"."""
    # Trading places takes two words that both texts have.
    if len(ours.content & theirs.content) < 2:
        return None
    for cue, marker in ((_INSTEAD, "instead of"), (_CALLS, "called")):
        here, there = _word_after(ours, cue), _word_after(theirs, cue)
        swapped = here and there and here != there and here in theirs.content and there in ours.content
        if here and there and swapped and (cue is _INSTEAD or ("_" in here and "_" in there)):
            return Conflict("roles", f"{marker} {ours.show(here)}", f"{marker} {theirs.show(there)}")
    one, other = ours.skeleton[:_LONGEST_SWAP], theirs.skeleton[:_LONGEST_SWAP]
    places: dict[str, list[int]] = {}
    for at, word in enumerate(other):
        places.setdefault(word, []).append(at)
    for start, word in enumerate(one):
        for their_start in places.get(word, ()) if start else ():
            first, their_first = one[start - 1], other[their_start - 1]
            if (
                not their_start
                or first == their_first
                or first not in theirs.content
                or their_first not in ours.content
            ):
                continue
            length = 1
            while (
                one[start + length : start + length + 1] == other[their_start + length : their_start + length + 1] != ()
            ):
                length += 1
            link = one[start : start + length]
            after, their_after = one[start + length :][:_ROLE_WORDS], other[their_start + length :][:_ROLE_WORDS]
            if (
                first in their_after
                and their_first in after
                and _SYMMETRIC.isdisjoint(link)
                and not _BE.issuperset(link)
            ):
                shown = " ".join(map(ours.show, link))
                first, second = ours.show(first), ours.show(their_first)
                return Conflict("roles", f"{first} {shown} {second}", f"{second} {shown} {first}")
    return None


def swapped_clauses(ours: Wording, theirs: Wording) -> Conflict | None:
    """The same words, dealt out differently: "login works, checkout fails" and "checkout works, login fails"."""
    if ours.content != theirs.content or len(ours.stems) != len(theirs.stems):
        return None
    moved = [at for at, (word, other) in enumerate(zip(ours.stems, theirs.stems, strict=True)) if word != other]
    if len(moved) != 2 or not all(ours.stems[at] in ours.content for at in moved):
        return None
    here, there = _clauses(ours), _clauses(theirs)
    # Within one clause `swapped_roles` judges, and one-word clauses are a list.
    if len(here - there) != 2 or len(there - here) != 2 or any(len(clause) < 2 for clause in here - there):
        return None
    return Conflict("roles", " ".join(min(here - there)), " ".join(min(there - here)))


def _clauses(wording: Wording) -> set[tuple[str, ...]]:
    runs = groupby(wording.written, PUNCTUATION.__contains__)
    return {tuple(words) for is_punctuation, words in runs if not is_punctuation}


def _word_after(wording: Wording, cues: frozenset[str]) -> str | None:
    stems = () if cues.isdisjoint(wording.stems) else [word for word in wording.stems if word != "to"]
    return next((following for word, following in pairwise(stems) if word in cues and is_content(following)), None)


def rival_cause(ours: Wording, theirs: Wording) -> Conflict | None:
    """Both say "because", and most of each reason is missing from the other text."""
    if not (ours.cause and theirs.cause):
        return None
    shown = []
    for one, other in ((ours, theirs), (theirs, ours)):
        missing = unmatched(one, other).intersection(one.cause)
        if 2 * len(missing) < len(one.cause) and len(one.cause) - len(missing) > 3:
            return None
        shown.append(" ".join(one.show(word) for word in one.cause if word in missing))
    return Conflict("cause", shown[0], shown[1], firm=False) if all(shown) else None


def rival_words(ours: Wording, theirs: Wording) -> Conflict | None:
    """In the same slot of a shared frame, each text has a word with no counterpart in the other.

    Where the whole sentence is reworded, one substitution says little.
    """
    if not (unmatched(ours, theirs) or unmatched(theirs, ours)):
        return None
    spans = list(differing_spans(ours.stems, theirs.stems))
    loose = {word for start, end, _, _ in spans for word in ours.stems[start:end]} & ours.content
    their_loose = {word for _, _, start, end in spans for word in theirs.stems[start:end]} & theirs.content
    only_ours, only_theirs = (
        _without_counterpart(loose, their_loose, theirs),
        _without_counterpart(their_loose, loose, ours),
    )
    is_frame = Indel.normalized_similarity(ours.stems, theirs.stems) >= _SHARED_FRAME
    for our_start, our_end, their_start, their_end in spans:
        here = [at for at in range(our_start, our_end) if ours.stems[at] in only_ours]
        there = [at for at in range(their_start, their_end) if theirs.stems[at] in only_theirs]
        # Writers vary their verbs far more than the names of things.
        are_verbs = all(map(_is_past, [*(ours.written[at] for at in here), *(theirs.written[at] for at in there)]))
        is_all = len(only_ours) + len(only_theirs) <= len(here) + len(there) <= _MOST_RIVAL_WORDS
        if here and there and ((is_frame and not are_verbs) or (is_all and loose.isdisjoint(their_loose))):
            return Conflict("wording", _phrase(ours, here), _phrase(theirs, there), firm=False)
    return None


def _is_past(word: str) -> bool:
    return word.endswith("ed") or word in lexicon.IRREGULAR


def _without_counterpart(words: set[str], others: set[str], other_text: Wording) -> set[str]:
    return words.difference(others, other_text.spelled_out, *(SYNONYMS.get(word, ()) for word in others))


def _phrase(wording: Wording, places: list[int]) -> str:
    return shorten(" ".join(wording.written[places[0] : places[-1] + 1]), 60)


def unmatched(ours: Wording, theirs: Wording) -> frozenset[str]:
    """Our content words that the other text has neither as they are nor as a synonym."""
    return ours.content - theirs.synonyms
