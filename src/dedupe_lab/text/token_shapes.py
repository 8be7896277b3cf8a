"""Tokens that are known by how they start, whatever stands around them."""

import re

_PREFIXES = r"""
    github_pat_ gl(?:pat|ptt|rtr?|dt|ft|wt|cbt|imt|oas|soat|ffct|agent)- GR1348941 ATBB BBDC- CCIPAT_ AIza GOCSPX-
    ya29\. xox[abeprs]- xapp-\d- [sr]k_(?:live|test)_ whsec_ sq0[a-z]{3}- CLOJARS_ dckr_[op]at_ SWM(?:TKN|KEY)-1- AKCp
    cmVmdGtu PMA[KT]- CFPAT- tgp_v1_ ABSK do[oprs]_v1_ HRKU- tskey- dnkey- hv[sbr]\.(?=CA|AA) ops_eyJ AGE-SECRET-KEY-
    sntry[su]_ NR(?:AK|BR|II|JS)- lin_api_ figd_ xkeysib- IGQVJ sk-(?:ant|proj|or|svcacct)-
""".split()
# These also start ordinary names, such as hf_model_v2_large, so a long run without a break must follow.
_COMMON_PREFIXES = r"""
    gh[pousr]_ sk- shp(?:at|ss|ca|pa)_ npm_ pypi- rubygems_ sq[apu]_ sgp_ hf_ gsk_ xai- pplx- tvly- llx- r8_ lsv2_
    bedrock-api-key- dapi(?=[0-9a-f]{32}) cf(?:at|ut|k)_ pul- pscale_ sbp_ vcp_ nfp_ hv[sbr]\. dp\.[a-z]{2,5}\.
    gl(?:c|sa)_ ntn_ ddl_(?=[0-9a-f]{48})
""".split()
_WHOLE = (
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"AT[AC]TT3x[\w=-]{20,}",
    r"eyJ[\w-]{8,4096}\.[\w-]{8,}\.[\w-]*",
    r"v[1-4]\.(?:local|public)\.[\w-]{40,}",
    r"[A-Za-z0-9]{14}\.atlasv1\.[\w-]{20,}",
    r"\d{8,10}:AA[\w-]{33}",
    r"hooks\.slack\.com/services/[\w/]{20,}",
    r"discord(?:app)?\.com/api/webhooks/[\w/-]{40,}",
)
_UNBROKEN = r"(?=[\w-]{0,24}?[A-Za-z0-9]{20})"
# Some tokens go on after a dot, as GitHub's that hold a JWT do.
_BODY = r"[\w-]{16,}(?:\.[\w-]{8,})*={0,2}"
# A token may follow a letter if that ends an escape: a colour code in any spelling, \n, or %20.
_START = (
    r"(?:(?<![A-Za-z0-9])|(?<=[\d\[][mK])|(?<=\(B)|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\x[0-9a-f]{2})"
    r"|(?<=\\u00[0-9A-Fa-f]{2}))"
)
_PREFIX = f"(?:{'|'.join(_PREFIXES)}|(?:{'|'.join(_COMMON_PREFIXES)}){_UNBROKEN})"
_TOKEN = re.compile(f"{_START}(?:{_PREFIX}{_BODY}|{'|'.join(_WHOLE)})", re.ASCII)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\s\S]*?(?:-----END [A-Z ]{0,50}-----|\Z)"
)
# Most text has no word this long, and looking for one costs a tenth of looking for every shape.
_SHORTEST = 19
_LONG_WORD = re.compile(rf"(?<![\w.:/=-])[\w.:/=-]{{{_SHORTEST},}}", re.ASCII)


def replace_tokens(text: str, mark: str) -> str:
    if len(text) < _SHORTEST:
        return text
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(mark, text)
    pieces, through = [], 0
    for word in _LONG_WORD.finditer(text):
        for token in _TOKEN.finditer(text, *word.span()):
            pieces += [text[through : token.start()], mark]
            through = token.end()
    return "".join(pieces) + text[through:]


def would_hide_token(text: str, start: int, end: int) -> bool:
    """Whether cutting this span out would join a token to what comes before it."""
    return start > 0 and text[start - 1].isalnum() and bool(_TOKEN.match(text, end))
