"""The file of tokens. It holds their hashes, so reading it gives nobody access."""

import hashlib
import hmac
import json
import secrets
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.messages import option
from dedupe_lab.core.outputs import Writer
from dedupe_lab.core.toml_files import read_toml
from dedupe_lab.store.groups import SYSTEM_ACTOR
from dedupe_lab.text.normalize import clean

_NAME_CHARACTERS = 100


class Token(BaseModel):
    # A misspelt read_only must not leave a token able to write.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: str = Field(min_length=1, max_length=_NAME_CHARACTERS)
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    read_only: bool = False


class _Tokens(BaseModel):
    model_config = ConfigDict(extra="forbid")

    token: list[Token] = []


def read_tokens(path: Path) -> list[Token]:
    return read_toml(path, _Tokens, "each [[token]] has a name, a sha256 and perhaps read_only").token


def add_token(path: Path | None, name: str, read_only: bool) -> str:
    """Gives the new token itself."""
    if path is None:
        raise InputError(f"name the file of tokens with {option('tokens', 'FILE')}, or `tokens` in dedupe-lab.toml")
    name = clean(name)
    if not (0 < len(name) <= _NAME_CHARACTERS and name.isprintable()) or name == SYSTEM_ACTOR:
        raise InputError(f'a name is one line of up to {_NAME_CHARACTERS} characters, and not "{SYSTEM_ACTOR}"')
    if path.expanduser().exists():
        read_tokens(path)
    secret = f"ddl_{secrets.token_hex(24)}"
    lines = ["", "[[token]]", f"name = {json.dumps(name, ensure_ascii=False)}", f'sha256 = "{_hashed(secret)}"']
    Writer("token").append_text(path, "\n".join([*lines, f"read_only = {json.dumps(read_only)}", ""]))
    return secret


def token_for(secret: str, path: Path) -> Token | None:
    """The file is read each time, so a token that is deleted from it stops working at once."""
    hashed = _hashed(secret.strip())
    return next((token for token in read_tokens(path) if hmac.compare_digest(token.sha256, hashed)), None)


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
