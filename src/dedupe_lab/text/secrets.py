"""Masks tokens, keys and passwords: those with a well-known shape, and those that follow their name.

Two texts that differ only in a masked value are twins, so a value that may be the cause of a failure is left alone.
"""

import re
from functools import lru_cache
from typing import Any, Literal

from dedupe_lab.text.normalize import clean
from dedupe_lab.text.token_shapes import replace_tokens, would_hide_token

SECRET = "[secret]"
# A word, a number or a path after a secret's name, which may be a password or may be what the text is about.
DOUBTFUL = "[secret?]"
# What to do with a value that follows a secret's name: mask it, mask it and mark a doubtful one, or mask it only if it
# looks generated.
Masking = Literal["all", "marked", "generated"]

_CHOSEN = r"pass(?:word|wd|phrase)|pwd|secret(?:[_-]?key)?|credentials?"
_ISSUED = r"token|(?:api|access|private|account|auth)[_-]?key"
_NAME = rf"(?:{_CHOSEN}|{_ISSUED})"
_VALUE = r"""(?P<value>\\?"[^"\n]{1,4096}"|'[^'\n]{1,4096}'|[^\s"',;&]{1,4096})"""
_QUOTE = r"""\\?["']"""

# Each masks its `value`. The name stays: it says what was masked, and a diagnosis may need that.
_NAMED = [
    re.compile(pattern)
    for pattern in (
        r"://[^\s/:@]{0,200}:(?!\d{1,5}[/?#])(?P<value>[^\s/]{1,500}(?=@)|[^\s@\"'<>]{1,200}(?=@))",
        rf"(?i)authorization(?:{_QUOTE})?\s{{0,3}}[:=]\s{{0,3}}(?:{_QUOTE})?(?:bearer|basic|token)\s{{1,3}}"
        r"(?P<value>[^\s\"']+)",
        r"\b[Bb]earer\s(?=[\w.~+/=-]{0,200}?(?:\d|\w{16}))(?P<value>[\w.~+/=-]{16,})",
        rf"(?i){_NAME}(?:_(?:base|id|value))?(?:{_QUOTE})?[ \t]{{0,3}}=>?[ \t]{{0,3}}(?![=*]){_VALUE}",
        rf"(?i)(?:{_NAME}{_QUOTE}|pass(?:word|wd)|[_-]{_NAME}|apikey)[ \t]{{0,3}}(?P<colon>:)[ \t]{{0,3}}"
        rf"(?![:*]){_VALUE}",
        # A bare "token:" is often prose ("Unexpected token: export"), so its value must look generated.
        r"(?i)(?:token|secret|key):[ \t]{0,3}[\"']?(?=\S{0,200}\d)(?=\S{0,200}?[a-z0-9]{14})(?P<value>[\w.~+/=-]{16,})",
        # These names are often no secret's, as in CACHE_KEY, so their values must look random.
        rf"(?i:(?:{_NAME}|[_?&]key|_pass|session_?id)(?:_[a-z0-9]{{1,12}}){{0,2}}"
        rf"(?:{_QUOTE})?(?: ?[:=] ?| is )(?:{_QUOTE})?)"
        r"(?P<value>(?:(?=\w{0,200}[a-z])(?=\w{0,200}[A-Z])(?=\w{0,200}\d)[A-Za-z0-9]{10}|[0-9a-f]{32})[\w+/=-]*)",
        rf"(?i)--(?:\w{{1,20}}-)?{_NAME}[ \t]{{1,3}}(?!-){_VALUE}",
        r"\s(?:-u|--user)[ \t][^\s:]{1,100}:(?P<value>\S+)",
        r"(?:\blogin\b[^\n]{0,200}?\s-p[ \t]|\bmysql\w{0,5}\b[^\n]{0,200}?\s-p)(?P<value>\S+)",
        r"(?i)[?&](?:sig|signature|x-amz-signature)=(?P<value>[^\s&]+)",
        r"(?i)<password>(?P<value>[^<\n]+)(?=</)",
    )
]
_HINTS = re.compile(r"pass|pwd|secret|credential|token|key|authorization|bearer|://|session|-u|-p|sig")
# Every record repeats the same few field names.
_NAMES_KEPT = 256
_SECRET_FIELD = re.compile(rf"(?i)(?:{_NAME}|authorization)$")
_ENDS_IN_ISSUED = re.compile(rf"(?i)(?:{_ISSUED})\W*$")
# As a terminal gets them, and as JSON, XML and logs spell them out.
_COLOUR = re.compile(r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\0?33|\\e|\^\[|#x1B|&#27;|␛)(?:\[[0-9;]{0,30}[mK]|\(B)")

# Not a secret, but what is wrong with one, or the name of the variable that holds it.
_STATE = re.compile(
    r"(?i:missing|absent|empty|blank|unset|null|nil|none|not?|is|was|true|false|stale|weak|bad|valid|invalid|incorrect"
    r"|wrong|mismatch|forbidden|unknown|unavailable|too|must|undefined|required|expired|revoked|reused|rotated|disabled"
    r"|malformed|rejected|denied|unauthorized|failed|locked|changed|flag|option|argument|(?:not|is|has|too) [a-z ]+)"
    r"|\d{1,3}|\$[A-Z_]+\d?|\$\{[\w.:-]+\}|\$?\{\{.*|%[A-Z_]+%|<[a-z _-]+>|\[secret\??\]"
)
_WORDS = re.compile(r"[^\W\d_]{1,15}(?:[ _-][^\W\d_]{1,15}){0,9}")
_LONGEST_WORD = 12
_FURTHER_WORD = re.compile(r" [^\W\d_]+(?![\w=:])")
_MIXED_RUN = re.compile(r"(?=[A-Za-z]{0,200}\d)(?=\d{0,200}[A-Za-z])[A-Za-z0-9]{6}")
_GENERATED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{16,}")


def mask_secrets(text: str, masking: Masking = "all") -> str:
    """A token with a known shape is masked under any `masking`."""
    if not _COLOUR.search(text):
        return _masked(text, masking)
    # A colour code may stand between a name and its value, or inside a token. So a text with a secret loses them.
    plain = _without_colour_codes(text)
    return text if (masked := _masked(plain, masking)) == plain else masked


def _without_colour_codes(text: str) -> str:
    """One that is all that parts a token from the word before it leaves a space."""
    return _COLOUR.sub(lambda code: " " * would_hide_token(text, *code.span()), text)


def _masked(text: str, masking: Masking) -> str:
    def named(found: re.Match[str]) -> str:
        value = _bare(found["value"])
        if not _is_secret(found) or (masking == "generated" and not _GENERATED.fullmatch(value)):
            return found[0]
        mark = DOUBTFUL if masking == "marked" and not _MIXED_RUN.search(value) else SECRET
        return found.string[found.start() : found.start("value")] + mark

    text = replace_tokens(text, SECRET)
    if not _HINTS.search(text.lower()):
        return text
    for pattern in _NAMED:
        text = pattern.sub(named, text)
    return _with_masked_cells(text) if "|" in text else text


def _with_masked_cells(text: str) -> str:
    """In a table drawn with bars, as Gherkin's are, a secret's name stands above it or before it."""
    lines = text.split("\n")
    columns: set[int] = set()
    for number, cells in enumerate(line.split("|") for line in lines):
        named = {at for at, cell in enumerate(cells) if len(cell) < 200 and is_secret_field(cell.strip())}
        hidden = {
            at
            for at in columns | {at + 1 for at in named}
            if 0 < at < len(cells) and _GENERATED.fullmatch(cells[at].strip())
        }
        lines[number] = "|".join(
            cell.replace(cell.strip(), SECRET) if at in hidden else cell for at, cell in enumerate(cells)
        )
        columns = columns | named if len(cells) > 1 else set()
    return "\n".join(lines)


def _is_secret(found: re.Match[str]) -> bool:
    name, value = found.string[found.start() : found.start("value")], _bare(found["value"])
    if _says_nothing_secret(value, name):
        return False
    # "Forgot password: email never comes" is a sentence.
    is_sentence = found.groupdict().get("colon") and _FURTHER_WORD.match(found.string, found.end())
    return not (is_sentence and _are_plain_words(value))


def _says_nothing_secret(value: str, name: str) -> bool:
    """Nobody issues a word or a small number as a token: `DEPLOY_TOKEN: timeout`, `max_token=4096`."""
    is_too_plain = _are_plain_words(value) or (value.isdigit() and len(value) < 8)
    return not value or bool(_STATE.fullmatch(value)) or (is_too_plain and bool(_ENDS_IN_ISSUED.search(name)))


def _are_plain_words(value: str) -> bool:
    is_evenly_cased = value in (value.lower(), value.upper(), value.capitalize())
    return bool(_WORDS.fullmatch(value)) and is_evenly_cased and max(map(len, value.split())) <= _LONGEST_WORD


def _bare(value: str) -> str:
    return value.strip("\\\"'").rstrip(".)!")


@lru_cache(_NAMES_KEPT)
def is_secret_field(name: str) -> bool:
    return bool(_SECRET_FIELD.search(name))


def mask_nested_secrets(value: Any, masking: Masking = "all") -> Any:
    """The same, through lists and objects. A field that is named like a secret is masked whole."""
    if isinstance(value, str):
        return mask_secrets(value, masking)
    if isinstance(value, list):
        return [mask_nested_secrets(item, masking) for item in value]
    if not isinstance(value, dict):
        return value
    # Kubernetes and OpenTelemetry write {"name": "DB_PASSWORD", "value": ...}.
    if "value" in value and _holds_secret(str(value.get("name") or value.get("key")), value["value"]):
        value = value | {"value": SECRET}
    return {
        _masked_name(str(name)): SECRET if _holds_secret(str(name), item) else mask_nested_secrets(item, masking)
        for name, item in value.items()
    }


@lru_cache(_NAMES_KEPT)
def _masked_name(name: str) -> str:
    return replace_tokens(name, SECRET)


def _holds_secret(name: str, value: Any) -> bool:
    return is_secret_field(name) and not _says_nothing_secret(str(value), name)


def stored_note(text: str | None) -> str | None:
    """What a person typed, as it is kept."""
    return text and mask_secrets(clean(text))
