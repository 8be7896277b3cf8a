"""Word-level differences between two texts."""

import re

from markupsafe import Markup, escape

from dedupe_lab.text.alignment import differing_spans
from dedupe_lab.text.normalize import shorten

_WORD = re.compile(r"\S+\s*")
# A longer run of equal words is folded, but for this many at each end.
_LONGEST_RUN, _CONTEXT = 80, 20
_FOLDED = Markup(
    '{}<details class="same" style="display:inline"><summary style="display:inline;cursor:pointer;opacity:.7">'
    "[{} equal words] </summary>{}</details>{}"
)


def marked(ours: str, theirs: str) -> tuple[Markup, Markup]:
    """Both texts whole as HTML, with the words that differ highlighted."""
    words = [_WORD.findall(text) for text in (ours, theirs)]
    spans = list(differing_spans(*([word.strip() for word in side] for side in words)))
    return (
        _highlight(words[0], [span[:2] for span in spans], "rgba(255,110,60,.3)"),
        _highlight(words[1], [span[2:] for span in spans], "rgba(60,150,255,.3)"),
    )


def _highlight(words: list[str], spans: list[tuple[int, int]], colour: str) -> Markup:
    pieces, end = [], 0
    for start, stop in spans:
        changed = "".join(words[start:stop])
        text = changed.rstrip()
        mark = Markup('<mark style="background:{};color:inherit">{}</mark>').format(colour, text) if text else ""
        pieces += [_folded(words[end:start]), mark, changed[len(text) :]]
        end = stop
    return Markup("").join([*pieces, _folded(words[end:])])


def _folded(words: list[str]) -> Markup:
    if len(words) <= _LONGEST_RUN:
        return escape("".join(words))
    hidden = words[_CONTEXT:-_CONTEXT]
    return _FOLDED.format("".join(words[:_CONTEXT]), len(hidden), "".join(hidden), "".join(words[-_CONTEXT:]))


def differences(ours: str, theirs: str, most: int = 4) -> str:
    """The changes in one line, such as `[409 → 422] [+ twice]`."""
    one, other = ours.split(), theirs.split()
    changes = []
    for our_start, our_end, their_start, their_end in differing_spans(one, other):
        old, new = (shorten(" ".join(words), 50) for words in (one[our_start:our_end], other[their_start:their_end]))
        changes.append(f"[{old} → {new}]" if old and new else f"[+ {new}]" if new else f"[- {old}]")
    more = f" and {len(changes) - most} more" if len(changes) > most else ""
    return " ".join(changes[:most]) + more if changes else "nothing"
