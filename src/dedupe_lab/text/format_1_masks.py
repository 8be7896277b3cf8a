"""The masks of store format 1, which went into the keys of its CI failures. They never change, and protect nothing."""

import re
from typing import Any

_MARK = "[secret]"

_NAME = r"(?:pass(?:word|wd|phrase)|pwd|secret|token|credentials?|(?:api|access|secret|private|account|auth)[_-]?key)"
_VALUE = r"""(?:\\?"[^"\n]{1,4096}"|'[^'\n]{1,4096}'|[^\s"',;&]{1,4096})"""

_TOKENS = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\s\S]*?(?:-----END [A-Z ]{0,50}-----|\Z)"
    r"|(?<![A-Za-z0-9])(?:"
    r"gh[pousr]_\w{20,}|github_pat_\w{20,}|gl(?:pat|rt|dt|cbt)-[\w-]{16,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}"
    r"|xox[abeprs]-[\w-]{10,}|xapp-[\w-]{10,}|hooks\.slack\.com/services/[\w/]{20,}"
    r"|sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|whsec_\w{20,}|SG\.[\w-]{16,}\.[\w-]{16,}"
    r"|npm_[A-Za-z0-9]{30,}|pypi-[\w-]{40,}|hf_[A-Za-z0-9]{30,}|dckr_pat_[\w-]{20,}|hv[sb]\.[\w-]{20,}"
    r"|do[opr]_v1_[a-f0-9]{40,}|shp(?:at|ss)_[a-f0-9]{30,}|sq[apu]_[a-f0-9]{40}"
    r"|eyJ[\w-]{8,4096}\.[\w-]{8,}\.[\w-]*"
    r")"
)
_NAMED = [
    re.compile(r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)"),
    re.compile(r"(?i)(authorization\\?[\"']?\s{0,3}[:=]\s{0,3}\\?[\"']?(?:bearer|basic|token)\s{1,3})[^\s\"']+"),
    re.compile(r"(\b[Bb]earer\s)[\w.~+/=-]{16,}"),
    re.compile(rf"(?i)({_NAME}(?:_(?:base|id|value))?\\?[\"']?[ \t]{{0,3}}=>?[ \t]{{0,3}})(?![=*]){_VALUE}"),
    re.compile(
        rf"(?i)((?:{_NAME}\\?[\"']|pass(?:word|wd)|[_-]{_NAME}|apikey)[ \t]{{0,3}}:[ \t]{{0,3}})(?![:*]){_VALUE}"
    ),
    re.compile(r"(?i)((?:token|secret|key):[ \t]{0,3}[\"']?)(?=[^\s]{0,200}\d)[\w.~+/=-]{16,}"),
    re.compile(rf"(?i)(--(?:\w{{1,20}}-)?{_NAME}[ \t]{{1,3}})(?!-){_VALUE}"),
    re.compile(r"(\s(?:-u|--user)[ \t][^\s:]{1,100}:)\S+"),
    re.compile(r"(\blogin\b[^\n]{0,200}?\s-p[ \t]|\bmysql\w{0,5}\b[^\n]{0,200}?\s-p)\S+"),
    re.compile(r"(?i)([?&](?:sig|signature|x-amz-signature)=)[^\s&]+"),
    re.compile(r"(?i)(<password>)[^<\n]+"),
]
_SECRET_FIELD = re.compile(rf"(?i)(?:{_NAME}|authorization)$")


def masked_as_in_format_1(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(masked_as_in_format_1, value))
    if isinstance(value, dict):
        return {key: _MARK if _SECRET_FIELD.search(key) else masked_as_in_format_1(one) for key, one in value.items()}
    if isinstance(value, str):
        value = _TOKENS.sub(_MARK, value)
        for pattern in _NAMED:
            value = pattern.sub(rf"\g<1>{_MARK}", value)
    return value
