"""Comparison of free text, shared by failure patterns and plain text."""

from dataclasses import dataclass, replace

from rapidfuzz.distance import Indel

from dedupe_lab.core.model import Conflict, Evidence, digest
from dedupe_lab.kinds.base import Profile, rival_facts, rival_values
from dedupe_lab.text import alignment
from dedupe_lab.text.masks import mask
from dedupe_lab.text.normalize import collapse
from dedupe_lab.text.wording import Wording, exception_types, identifiers, read_wording
from dedupe_lab.text.words import in_preferred_words, overlap

WEAK_CONFLICTS = frozenset({"wording", "cause", "possible negation", "possible roles"})
# Under this share of common words, the same thing may be denied or ordered in another way.
_REWORDED = 0.6
# Unrelated texts differ everywhere, and naming one place would explain nothing.
_RELATED = 0.6


@dataclass(frozen=True, slots=True)
class Prose:
    category: str
    wording: Wording
    facts: frozenset[tuple[str, str]]
    identifiers: frozenset[str]


def profile_prose(text: str, category: str = "") -> Profile[Prose]:
    masked = mask(text)
    # A text that is nothing but values is told apart by them.
    has_words = any(map(str.isalpha, masked.words_only))
    shown, embedded = (masked.text, in_preferred_words(masked.words_only)) if has_words else (collapse(text),) * 2
    facts = masked.facts | {("exception", name) for name in exception_types(shown)}
    names = frozenset(name.casefold() for name in identifiers(shown)) if has_words else frozenset({shown})
    return Profile(
        text=f"{category}: {embedded}" if category else embedded,
        fingerprint=digest(category, shown.casefold().rstrip(". ")),
        features=Prose(category, read_wording(shown), facts, names),
    )


def compare_prose(ours: Prose, theirs: Prose, similarity: float) -> Evidence:
    if ours.category != theirs.category:
        return Evidence(similarity, similarity, (Conflict("failure type", ours.category, theirs.category),))
    one, other = ours.wording, theirs.wording
    conflicts = rival_facts(ours.facts, theirs.facts)
    judged = (
        rival_values("identifier", ours.identifiers, theirs.identifiers),
        alignment.negation(one, other),
        alignment.antonym(one, other),
        alignment.swapped_roles(one, other),
    )
    shared = overlap(one.content, other.content)
    for conflict in filter(None, judged):
        doubtful = shared < _REWORDED and conflict.name in ("negation", "roles") and "_" not in conflict.ours
        conflicts.append(replace(conflict, name=f"possible {conflict.name}") if doubtful else conflict)
    if (
        not conflicts
        and similarity >= _RELATED
        and (rival := alignment.rival_cause(one, other) or alignment.rival_words(one, other))
    ):
        conflicts.append(rival)
    covered = sorted(len(a.content & b.synonyms) / max(len(a.content), 1) for a, b in ((one, other), (other, one)))
    signals = {
        "shared words": shared,
        "same word order": Indel.normalized_similarity(one.stems, other.stems),
        "least covered": covered[0],
        "most covered": covered[1],
        "shared codes and names": float(bool(ours.facts & theirs.facts or ours.identifiers & theirs.identifiers)),
    }
    return Evidence(similarity, similarity, tuple(conflicts), "", signals)
