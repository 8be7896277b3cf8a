"""Word-level differences between two texts."""

import re

from markupsafe import Markup, escape

from dedupe_lab.text.alignment import differing_spans
from dedupe_lab.text.normalize import shorten

_WORD = re.compile(r"\S+\s*")
_WORDS_SHOWN = 400


def marked(ours: str, theirs: str) -> tuple[Markup, Markup]:
    """Both texts as HTML, with the words that differ highlighted."""
    words = [_WORD.findall(text) for text in (ours, theirs)]
    spans = list(differing_spans(*([word.strip() for word in side] for side in words)))
    return (
        _highlight(words[0], [span[:2] for span in spans], "#ffd9cf"),
        _highlight(words[1], [span[2:] for span in spans], "#cfe6ff"),
    )


def _highlight(words: list[str], spans: list[tuple[int, int]], colour: str) -> Markup:
    shown = words[:_WORDS_SHOWN]
    pieces, end = [], 0
    for start, stop in spans:
        if changed := "".join(shown[start:stop]):
            text = changed.rstrip()
            mark = Markup('<mark style="background:{}">{}</mark>{}').format(colour, text, changed[len(text) :])
            pieces += [escape("".join(shown[end:start])), mark]
            end = stop
    return Markup("").join([*pieces, "".join(shown[end:]), "…" if len(words) > len(shown) else ""])


def differences(ours: str, theirs: str, most: int = 4) -> str:
    """The changes in one line, such as `[409 → 422] [+ twice]`."""
    one, other = ours.split(), theirs.split()
    changes = []
    for our_start, our_end, their_start, their_end in differing_spans(one, other):
        old, new = (shorten(" ".join(words), 50) for words in (one[our_start:our_end], other[their_start:their_end]))
        changes.append(f"[{old} → {new}]" if old and new else f"[+ {new}]" if new else f"[- {old}]")
    more = f" and {len(changes) - most} more" if len(changes) > most else ""
    return " ".join(changes[:most]) + more if changes else "nothing"
