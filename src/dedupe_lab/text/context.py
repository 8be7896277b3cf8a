"""What stands around a token, which is all that shows whether its value is incidental."""

import re
from dataclasses import dataclass
from functools import cached_property

from dedupe_lab.text import lexicon
from dedupe_lab.text.style import Style, is_request

# A type, and whether the value is incidental. None is an ordinary word, such as "s3" or "utf8".
Typed = tuple[str, bool] | None

_GAP = r"[\s\"':=(\[#]{0,4}"

_BEFORE = {
    "exit code": rf"(?:\bexit(?:ed|s|ing)?(?: with)?(?: non-zero)?(?: exit)?[ _]?(?:code|status|value)?|return[ _]?code"
    rf"|\brc|\bsignal){_GAP}",
    "code": r"(?:(?:\b|_)(?:errno|err|error|fault|reason|cause|sqlstate|hresult|hr|smtp|resp(?:onse)?|reply|result"
    r"|ret(?:val)?|event ?id)"
    rf"(?:[ _]?(?:no|number))?|code|status|state|http(?:/[\d.]+)?){_GAP}",
    "reply": r"\b(?:return\w*|respond\w*|answer\w*|repl(?:ies|ied)|got|gets?|gave|gives?|receive[sd]|threw|throws"
    r"|hit|with|an?|be|was|is|expected)[ :]{1,2}",
    "limit": r"(?:(?:\b|_)(?:limit|quota|maximum|minimum|max|min|cap|capped|threshold)(?: [a-z]{1,12})?"
    r"(?: of| is| was| at| to|:|=)|(?<![-=<>])(?:<=?|>=?|[=!]=) "
    r"|\b(?:limit|maximum|minimum|at most|at least) )\s?[$€£]?",
    "outcome": r"(?:\b(?:failed|closed|aborted|died|killed)[:(]|\breturned|\bfailed with|(?:error|exception):) ?\(?",
    "bar": r"\b(?:every|than|above|below|under|over) ",
    "standing": r"\b(?:is|are|takes|lasts|expires (?:after|in)) (?:about |only |just )?",
    "reported": r"\b(?:told|said|says|tells|promise[sd]|claim(?:s|ed)|stated|quote[sd]) [^.]*",
    "money": rf"\b(?:amount|price|balance){_GAP}",
    "flag": rf"\b(?:success\w*|ok|ready|healthy|enabled|valid|up|fail(?:ed|ures?)|errors?){_GAP}",
    "release": rf"(?:\.so|\b[a-z]{{2}}-[a-z]{{4,9}}|\b(?:{'|'.join(sorted(lexicon.VERSIONED))})[-/]?\d[\w.]*)[.-]",
    "phrase": r"\b(?:for|of) [a-z]{2,20} ",
    "path": r"(?:^|[ ,])/\S*[ ,]",
    "total": r"\d (?:out )?of ",
    "port": r"[\w\]]:|\bport[ =:\"']{1,2}",
    "line number": r"\.[a-z]{1,6}(?::\[?|\()(?:\d+[:,])?|\b(?:line|column|col)[ :]{1,2}",
    "version": r"\b(?:version|release|sdk|api level)[ :=\"']{1,3}|(?:[<>~=^]=?|@)(?<=[=^~@])(?<![a-z]=)",
}

_CUES = {name: re.compile(rf"(?i)(?:{pattern})\Z") for name, pattern in _BEFORE.items()}

_WORD_BEFORE = re.compile(r"([^\W\d_]*)(\W{0,3}|_-?)\Z")

_FAULT = re.compile(
    r"(?i:err|fail|exception|fatal|warn|refus|reject|den[yi]|unable|cannot|n't|\bno[t ]|timed? ?out|unreach"
    r"|\bdown\b|inval|unknown|expire|lost|block|miss|unhealthy|unavail|reset|slow"
    r"|\s[45]\d\d\b(?! bytes))|\bE[A-Z]{4}"
)
_FAULT_WORDS = frozenset("error err errno fault code warning exception status failure alarm rule got threw hit".split())


@dataclass
class Context:
    """What is known of the whole text."""

    text: str
    style: Style
    # The first status in a text about HTTP is the reply's. Later numbers are sizes and times.
    status_seen: bool = False

    @cached_property
    def is_request(self) -> bool:
        return self.style != "machine" and is_request(self.text)

    @cached_property
    def reports_fault(self) -> bool:
        return bool(_FAULT.search(self.text))

    def mentions(self, pattern: re.Pattern[str], start: int) -> bool:
        return bool(pattern.search(self.text, max(0, start - 300), start + 100))


class Token:
    """`word` is the word before the token, and `gap` what stands between the two."""

    def __init__(self, context: Context, start: int, end: int) -> None:
        self.context, self.start, self.text = context, start, context.text[start:end]
        self.before, self.after = context.text[max(0, start - 60) : start], context.text[end : end + 50]
        found = _WORD_BEFORE.search(self.before, max(0, len(self.before) - 24))
        self.written_word, self.gap = found.groups() if found else ("", "")
        self.word = self.written_word.lower()
        self.is_printed = context.style == "machine"

    def follows(self, cue: str) -> bool:
        # Only reported speech reaches back further than a few words.
        return bool(_CUES[cue].search(self.before, 0 if cue == "reported" else max(0, len(self.before) - 32)))

    @property
    def follows_noun(self) -> bool:
        """A noun says what the token is the name of, as in "order 48213"."""
        word = self.word
        is_verb = word.endswith("ed") or word in lexicon.IRREGULAR or (word.endswith("s") and word[-2:] != "ss")
        plain = word not in lexicon.FUNCTION_WORDS and word not in _FAULT_WORDS and not is_verb
        return bool(word) and self.gap.startswith(" ") and (plain or word in lexicon.NUMBERED)
