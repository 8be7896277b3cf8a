"""Tells the address of a database server from the name of a file, and keeps its password out of messages."""

import re

_KEYWORD = r"(?:host|hostaddr|port|dbname|user|password|service|sslmode)"
# One pair alone may be a file, such as service=checkout.duckdb.
_KEYWORDS = re.compile(rf"\s*(?:(?=\w+\s*=.*\s\w+\s*=)(?:.*\s)?{_KEYWORD}\s*=|(?:dbname|service)\s*=\s*[\w-]+\s*$)")
# A path has one slash left of the two.
_PASSWORD = re.compile(
    r"(?i)(\w:/{1,2}[^\s/:]{0,200}:)(?!\d{1,5}/[^\s@]*(?:\s|$))\S{1,500}(?=@)"
    r"|(\b(?:ssl)?password\s{0,3}=\s{0,3})(?:'(?:\\.|[^'\\]){0,500}'|[^\s]{1,500}?(?=:?(?:\s|$)))"
)


def is_server_address(store: str) -> bool:
    """A URL, or libpq's `host=... dbname=...`."""
    return store.lstrip().lower().startswith(("postgresql://", "postgres://")) or bool(_KEYWORDS.match(store))


def is_address(name: str) -> bool:
    """Also true of the addresses of other servers and drivers, none of which is meant as the name of a file."""
    return is_server_address(name) or bool(
        re.search(r"(?i)://|^\w{2,}:/|^[^\s/\\:]+:[^\s\\]+@|\b(password|pwd)=", name)
    )


def without_password(text: str) -> str:
    return _PASSWORD.sub(lambda found: f"{found[1] or found[2]}[secret]", text)
