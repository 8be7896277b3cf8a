"""Typed masks: drop ids, times, counts and addresses, and keep the values that decide."""

import re
from dataclasses import dataclass
from http import HTTPStatus

from dedupe_lab.text.normalize import collapse, plain_punctuation

_STATUSES = {str(status.value) for status in HTTPStatus} | {"499", "520", "521", "522", "524", "529"}
_STATUS_PHRASES = "|".join(sorted({status.phrase.split()[0] for status in HTTPStatus if status.value >= 400}))
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:day|sday|nesday|rsday|urday)?"
# An address is incidental, but these ports say which database or broker it is.
_SERVICE_PORTS = "1433|1521|2181|2379|3306|4222|5432|5672|6379|8200|9042|9092|9200|11211|27017"
_NUMBER = r"\d[\d,]{0,20}(?:\.\d{1,20})?"
_UNIT = r"(?:ms|s|m|h|d|ns|us|secs?|mins?|[kmgt]i?b|b|k|x|st|nd|rd|th|am|pm|px)"
_COUNTED = r"(?:ms|s|%|[kmg]b|[a-z]{2,20}(?<![su])s)"
_LIMIT_WORD = r"(?!(?:the|an?|its|their|of|to|and|over|above|against|hit|\w{1,12}(?:ed|ing))\b)[a-z]{1,12}"
# Nouns whose number says which one, not which version.
_NUMBERED = frozenset(
    """account agent app attempt batch block broker build bus case chunk claim client cluster container core cpu
    customer db device disk dock door eth executor floor flight gate gpu host id index instance invoice issue item job
    lane line machine message node order page part partition pid pod port process queue rack replica request retry room
    route row run runner sda seat server session shard slot srv stage step store table task tenant terminal thread
    ticket try turn unit user vm volume ward warehouse web week worker zone""".split()
)
# Names whose trailing number is a version or a variant.
_VERSIONED = frozenset(
    """aes api base claude cp float gemini gpt http int ipv iso java jdk latin llama md oauth py python rfc sha ssl tls
    uint utf v windows""".split()
)

_DECIDING = re.compile(
    rf"""(?ix)
      (?:exit(?:ed)?(?:\ with)?(?:\ non-zero)?(?:\ exit)?[ _]?(?:code|status|value)?|return[ _]?code|\brc|\bsignal)
        [ :=(]{{1,3}}(?P<exit>-?\d{{1,3}})\b(?!\.\d)
    | (?:\bhttps?(?:/\d(?:\.\d)?)?"?|status(?:[ _]?code)?|\bcode|\berror|\bresponse|returned\ error)["':= (]{{1,4}}
        (?P<status>[1-5]\d\d)\b(?![.,:]\d)
    | \b(?:return(?:s|ed|ing)?|respond(?:s|ed)?|answer(?:s|ed)?|repl(?:y|ies|ied)|got|gets|gave|gives|receiv(?:es|ed)
        |threw|throws|hit|with|a|an|be|was|is|expected|->)[ :]{{1,2}}(?P<reply>[2-5]\d\d)\b
        (?![.,:-]\w|\ ?{_COUNTED}\b|%)
    | (?<![\w.,:/$-])(?P<named>[2-5]\d\d)(?=\ \(?(?:error|response|status|ok\b|(?-i:{_STATUS_PHRASES}))|(?<=[45]0\d)s\b)
    | (?:\berrno|\berror(?:[ _]?(?:code|number))?|\bsqlstate|\bcode)["':= \[(]{{1,4}}
        (?P<code>-?(?:0x[0-9a-f]{{1,8}}|(?-i:[A-Z]{{0,4}}-?\d[\dA-Z]{{0,5}})))\b(?![.,:-]\d)
    | (?-i:\b(?P<catalogued>(?:ORA|CVE|CWE|GHSA)-[\w-]{{3,20}}|(?:TS|CS|MSB|LNK)\d{{4}}))\b
    | (?:\blimit|\bquota|\bmaximum|\bmax|\bcap(?:ped)?)(?:\ [a-z]{{1,12}})?\ (?:of|is|was|at)\ \$?(?P<limit>{_NUMBER}k?)
    | (?<![\w.,])(?P<limited>{_NUMBER}k?)(?=[ -]?(?:{_LIMIT_WORD}[ -]){{1,3}}(?:limit|quota|cap|maximum)\b)
    | (?:(?<=\w):|\bport[ =]"?)(?P<port>{_SERVICE_PORTS})\b(?![.:]\d)
    | (?:\bversion\ v?|\bv)(?P<version>\d{{1,3}}(?:\.\d{{1,4}}){{0,3}})\b(?!-\d)
    | (?<=[a-z,]\ )(?-i:(?P<product>[A-Z][A-Za-z.]{{1,20}}|iOS|macOS))\ (?P<release>\d{{1,2}}(?:\.\d{{1,3}}){{0,2}})\b
        (?![,:/.-]\d|\ ?{_COUNTED}\b)
    """
)
_FACT_NAMES = {
    "exit": "exit code",
    "status": "status code",
    "reply": "status code",
    "named": "status code",
    "code": "error code",
    "catalogued": "error code",
    "limit": "limit",
    "limited": "limit",
    "port": "service port",
    "version": "version",
    "release": "version",
}
_INCIDENTAL = re.compile(
    rf"""(?x)
      (?P<time>\b\d{{4}}[-/.]\d\d[-/.]\d\d(?:[T _-]\d\d[:.]\d\d(?:[:.]\d\d(?:[.,]\d{{1,9}})?)?(?:Z|[+-]\d\d:?\d\d)?)?
        (?:\ (?:UTC|GMT))?
      | \b\d{{1,2}}/(?:\d{{1,2}}|{_MONTH})/\d{{2,4}}\b
      | \b\d{{1,2}}:\d\d(?::\d\d(?:[.,]\d{{1,9}})?)?\b(?:\ ?(?:[AaPp][Mm]|UTC|GMT|[A-Z]{{1,2}}[SD]?T|Z)\b)?
      | \b(?:{_WEEKDAY},?\ )?(?:\d{{1,2}}(?:st|nd|rd|th)?\ {_MONTH}|{_MONTH}\.?\ \d{{1,2}}(?:st|nd|rd|th)?)\b
        (?:,?\ \d{{4}}\b)?)
    | (?P<address>(?<![\w.+-])[\w.+-]{{1,64}}@[A-Za-z][\w-]{{0,62}}(?:\.[A-Za-z][\w-]{{0,62}}){{1,5}}
      | \b\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?::\d{{1,5}})?\b
      | \b(?:[0-9a-fA-F]{{1,4}}::?){{3,7}}[0-9a-fA-F]{{1,4}}\b
      | \b0x[0-9a-fA-F]{{4,}}\b
      | (?<![\w/])/(?:tmp|var/folders)/[\w.-]{{1,80}})
    | (?P<id>\b[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}}\b
      | (?<=-)[0-9a-f]{{8,10}}-[a-z0-9]{{5}}\b
      | \b[a-z]{{2,5}}_-?\d{{3,60}}\b
      | \b[a-z]{{2,5}}_(?=[A-Za-z]{{0,60}}\d)[A-Za-z0-9]{{4,60}}\b
      | (?:(?<=[_-]id[=:])|(?<=[a-z]Id[=:])|(?<=\bid[=:])|(?<=\buser=)|(?<=\busername=))[\w-]{{1,80}}
      | \b[A-Z]{{1,6}}-\d{{3,}}\b)
    | (?P<token>(?<![A-Za-z0-9])(?=[A-Za-z]{{0,200}}\d)(?:{_NUMBER}(?<!,)(?:\.\d{{1,9}}){{0,3}})?[A-Za-z0-9]*)
    """
)
_PLACEHOLDER = re.compile(r"[$€£#-]?<(?:time|address|id|n)>%?")
_UNIT_AFTER = re.compile(r"[ -]?([A-Za-z]+?)s?\b")
# "at <time>", "after <n> seconds", "for order <id>": the phrase says as little as its value.
_PARTICULARS = re.compile(
    r" (?:(?:at|on) <time>|(?:after|for|in|within) <n> (?:ms|(?:milli)?seconds?|minutes?|hours?)"
    r"|(?:for|on|in) [a-z]{2,15} #?<(?:n|id)>(?= (?:and|because|after|when|while|with|although)\b|[.,;]|$))"
)
_QUANTITY = re.compile(rf"(?i)[\d,.]+{_UNIT}?")
_NAME_AND_NUMBER = re.compile(r"([A-Za-z]+)(\d+)([A-Za-z]*)")
_NAME_BEFORE = re.compile(r"([A-Za-z]+)[-_/]?$")
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True, slots=True)
class Masked:
    """`facts` are the deciding values by name, such as `("status code", "409")`."""

    text: str
    facts: frozenset[tuple[str, str]]

    @property
    def words_only(self) -> str:
        """Without the placeholders, which would make any two templated texts look alike to a model."""
        if "<" not in self.text:
            return self.text
        return re.sub(r" (?=[.,;](?: |$))", "", collapse(_PLACEHOLDER.sub("", _PARTICULARS.sub("", self.text))))


def mask(text: str, ignoring: frozenset[str] = frozenset()) -> Masked:
    """Mask incidental values. Deciding values stay, except the kinds of fact named in `ignoring`."""
    text = collapse(plain_punctuation(text))
    if not _DIGIT.search(text):
        return Masked(_mask_incidental(text) if "@" in text or "=" in text or "/" in text else text, frozenset())
    facts: set[tuple[str, str]] = set()
    pieces: list[str] = []
    end = 0
    for found in _DECIDING.finditer(text):
        group = found.lastgroup or ""
        fact = _fact(group, found)
        if fact and fact[0] not in ignoring:
            facts.add(fact)
            if group == "limited" and (unit := _UNIT_AFTER.match(text, found.end(group))):
                facts.add(("limit unit", unit[1].lower()))
            pieces += [
                _mask_incidental(text[end : found.start(group)]),
                fact[1] if fact[0] == "limit" else found[group],
            ]
            end = found.end(group)
    pieces.append(_mask_incidental(text[end:]))
    return Masked("".join(pieces).replace("-<n>", "<n>"), frozenset(facts))


def _fact(group: str, found: re.Match[str]) -> tuple[str, str] | None:
    name, value = _FACT_NAMES[group], found[group].lower()
    if name == "status code" and value not in _STATUSES:
        return ("error code", value) if group == "status" else None
    if group == "release" and (found["product"].lower() in _NUMBERED or re.fullmatch(_MONTH, found["product"])):
        return None
    return name, _round_limit(value) if name == "limit" else value


def _round_limit(written: str) -> str:
    """`8K`, `8,000` and `8,192` name the same limit."""
    amount = float(written.rstrip("k").replace(",", "")) * (1000 if written.endswith("k") else 1)
    thousand = next((size for size in (1000, 1024) if amount and amount % size == 0), None)
    return f"{amount / thousand:.12g}k" if thousand else f"{amount:.12g}"


def _mask_incidental(text: str) -> str:
    return _INCIDENTAL.sub(_placeholder, text)


def _placeholder(found: re.Match[str]) -> str:
    if found.lastgroup != "token":
        return f"<{found.lastgroup}>"
    token = found[0]
    if not token:
        return ""
    if _QUANTITY.fullmatch(token):
        before = _NAME_BEFORE.search(found.string, max(0, found.start() - 12), found.start())
        return token if before and before[1].lower() in _VERSIONED else "<n>"
    parts = _NAME_AND_NUMBER.fullmatch(token)
    if parts is None:
        return token if token.lower() in {"2fa", "3d", "3ds", "4k", "4xx", "5xx"} else "<id>"
    name, number, rest = parts.groups()
    if name.lower() in _NUMBERED:
        return f"{name}<n>"
    # s3, ec2, log4j and Base64Decoder are names; ZX4410982, K7PDQ and a1bcdef are ids.
    random_looking = len(token) > 4 and (token.isupper() or bool(re.fullmatch("[0-9a-f]+", token)))
    if name.lower() in _VERSIONED or (len(number) <= 2 and number[0] != "0" and not random_looking):
        return token
    return f"{name}<n>{rest}" if len(name) > 3 and not random_looking else "<id>"
