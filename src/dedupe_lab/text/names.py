"""Tells a code, a generated id and an ordinary name apart, among words with digits in them."""

import re

from dedupe_lab.text import lexicon
from dedupe_lab.text.context import Token, Typed

_DIGITS = re.compile(r"\d+")

_HEX = re.compile(r"(?i)[0-9a-f]+")

_WINDOWS_CODE = re.compile(r"(?i)0x(?:80[0-2][0-9a-f]{5}|c000[0-9a-f]{4})")

_CATALOGUED = re.compile(r"[A-Z]{1,8}[-_]?\d{3,5}[A-Z]?|(?:CVE|CWE)-[\d-]+")


def type_of_name(token: Token) -> Typed:
    text = token.text
    if text[:2].lower() == "0x":
        is_code = _WINDOWS_CODE.fullmatch(text) or (len(text) < 11 and (token.follows("code") or token.word == "with"))
        return ("error code", False) if is_code or token.follows("exit code") else ("memory address", True)
    if re.fullmatch(r"v\d{1,3}(?:\.\d+)*", text):
        return "version", False
    if len(text) < 12 and (token.follows("code") or text.startswith(("ERR", "CVE", "CWE"))):
        return ("error code", False) if text.isupper() or token.word in ("code", "sqlstate") else _generated(token)
    if _CATALOGUED.fullmatch(text) and text.rstrip("-_0123456789").lower() not in lexicon.VERSIONED:
        return ("id", True) if _names_a_thing(token) else ("error code", False)
    return _generated(token)


def _names_a_thing(token: Token) -> bool:
    """ "For parcel PX-20417" is one of many, and "oracle ORA-00942" is not. Only a phrase shows what the noun is."""
    prefix = token.text.rstrip("-_0123456789").lower()
    is_labelled = token.word in lexicon.NUMBERED or token.word.endswith("id") or prefix in lexicon.NUMBERED
    is_in_phrase = not token.is_printed or (token.follows("phrase") and not token.after.startswith(":"))
    is_introduced = token.follows_noun and token.written_word[1:].islower() and is_in_phrase
    return len(token.text) > 4 and (is_labelled or is_introduced)


def _generated(token: Token) -> Typed:
    """s3, log4j and Base64Decoder are names. ZX4410982, K7PDQ, a1bcdef and worker12 were generated."""
    text = token.text
    runs, letters = _DIGITS.findall(text), _DIGITS.sub("", text).lower()
    if letters.strip("-_.") in lexicon.VERSIONED:
        return None
    is_random = (
        (_HEX.fullmatch(text) and len(text) > (2 if token.is_printed else 4) and text not in ("ec2", "e2e"))
        or (len(runs) > 1 and (len(text) > 7 or text.isupper() or token.gap[-1:] in ("_", "-")))
        or (len(text) > 4 and not re.search("[aeiouy]", letters))
        or any(len(run) > 2 or (len(run) > 1 and run[0] == "0") for run in runs)
        or "$" in token.before.rpartition(" ")[2][-4:]
        or re.search("Generated|Proxy|Mock|Lambda|DisplayClass", text)
    )
    # In R02-M1-N0, each part is a coordinate.
    in_a_chain = re.search(r"\d[-:]\Z", token.before) or re.match(r"[-:][A-Z]{1,2}\d", token.after)
    is_serial = (
        token.word in lexicon.NUMBERED
        or (token.word.endswith("id") and token.gap == "=")
        or re.fullmatch(r"[a-z]{3,}(?!32|64)\d\d", text)
    )
    is_numbered = letters in lexicon.NUMBERED or (is_serial and token.is_printed)
    return ("id", True) if is_random or is_numbered or (in_a_chain and token.is_printed) else None
