"""Settings: flags first, then DEDUPE_LAB_* variables, then dedupe-lab.toml in the working folder."""

import codecs
import getpass
import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from dedupe_lab.core.addresses import is_address
from dedupe_lab.core.errors import InputError
from dedupe_lab.core.patterns import checked_patterns


def _names(given: Any) -> Any:
    """One name or pattern needs no list around it, and an empty one stands for none."""
    listed = [given] if isinstance(given, str) else given
    return [name for name in listed if name != ""] if isinstance(listed, list | tuple) else listed


def _column_names(given: Any) -> Any:
    """A frame that was read with no header has numbers for names."""
    if isinstance(given, list | tuple):
        return list(map(_column_names, given))
    return str(given) if isinstance(given, int) else given


def _file_names(given: Any) -> Any:
    return [str(name) for name in (given if isinstance(given, list | tuple) else [given])]


def _run_name(given: Any) -> str | None:
    """A run is often known by its number."""
    return None if given is None else " ".join(str(given).replace("\0", "").split()) or None


def _paths(given: Any) -> Any:
    """A table, or FIELD=PATH as the command line gives it."""
    if not isinstance(given, str | list | tuple):
        return given
    pairs = [[part.strip() for part in str(pair).partition("=")] for pair in _names(given)]
    if not all(map(all, pairs)):
        raise ValueError("write each as FIELD=PATH, such as errors=exception.message")
    return {name: path for name, _, path in pairs}


DEFAULT_MODEL = "all-MiniLM-L6-v2"
FAST_MODEL = "static-1"
BUILTIN_POLICIES = ("guarded", "fast", "cosine")
_PATH_SETTINGS = ("store", "policy", "rules", "cache_dir", "model", "passing_logs", "tokens")

SuggestionType = Literal["eval", "guardrail", "runbook"]
NO_OWN_RULES = {"text_style": "auto", "incidental_patterns": (), "deciding_patterns": (), "equal_fields": ()}
OWN_RULES = tuple(NO_OWN_RULES)
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Patterns = Annotated[Names, AfterValidator(checked_patterns)]
_DEFAULT_TYPES: dict[str, SuggestionType] = {"runaway_loop": "guardrail", "infrastructure_error": "runbook"}


def project_folder() -> Path:
    """The working folder or, since JupyterLab runs a notebook where it lies, the one above `notebooks`."""
    here = Path.cwd()
    if Path("dedupe-lab.toml").is_file():
        return Path()
    for up, folder in enumerate((here, *here.parents), 1):
        if folder.name == "notebooks" and (up == 1 or (folder.parent / "dedupe-lab.toml").is_file()):
            return Path(*[".."] * up)
    return Path()


def located(path: Any) -> Any:
    """A path in a notebook's parameters starts at the project's folder, unless it is there from the working one."""
    is_plain = isinstance(path, str | os.PathLike) and not is_address(str(path)) and path not in BUILTIN_POLICIES
    is_elsewhere = (
        is_plain and project_folder() != Path() and not (Path(path).exists() or str(path).startswith(("~", "..")))
    )
    return project_folder() / path if is_elsewhere else path


def settings_file() -> Path:
    return project_folder() / "dedupe-lab.toml"


def _from_file() -> dict[str, Any]:
    """Its paths start at its own folder."""
    file = settings_file()
    given = tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}

    def from_its_folder(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [from_its_folder(name, item) for item in value]
        if not isinstance(value, str) or value.startswith("~") or is_address(value) or file.parent == Path():
            return value
        is_a_name = name in ("policy", "model") and not (file.parent / value).exists()
        return value if is_a_name else str(file.parent / value)

    named = {name.replace("-", "_").lower(): value for name, value in given.items()}
    return {name: from_its_folder(name, value) if name in _PATH_SETTINGS else value for name, value in named.items()}


def _default_cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dedupe-lab"


class Settings(BaseSettings):
    """docs/reference.md describes each setting. Keys for services are read from the environment alone."""

    model_config = SettingsConfigDict(env_prefix="DEDUPE_LAB_", env_ignore_empty=True, frozen=True)

    store: str | None = None
    policy: str | None = None
    threshold: float | None = Field(None, gt=0, le=1)
    text_version: int | None = None
    model: str | None = None
    device: str = "cpu"
    scheduler: str | None = None
    cache_dir: Path = Field(default_factory=_default_cache_dir)

    # None leaves the policy's own in place.
    text_style: Literal["auto", "machine", "prose"] | None = None
    incidental_patterns: Patterns | None = None
    deciding_patterns: Patterns | None = None
    equal_fields: Names | None = None

    kind: str | None = None
    text_columns: Annotated[Names, BeforeValidator(_column_names)] = ()
    id_column: Annotated[str | None, BeforeValidator(_column_names)] = None
    encoding: str = "utf-8-sig"
    records_path: str | None = None
    field_paths: Annotated[dict[str, str], BeforeValidator(_paths)] = {}
    passing_logs: Annotated[Names, BeforeValidator(_file_names)] = ()
    run: Annotated[str | None, BeforeValidator(_run_name)] = Field(None, max_length=200)
    max_reject_share: float = Field(0.0, ge=0, le=1)
    silence_tag: str = "@allow-duplicate"

    commit_size: int | None = Field(None, ge=1, le=10_000)
    lock_timeout: float = Field(120.0, ge=0)
    suggestion_types: dict[str, SuggestionType] = _DEFAULT_TYPES
    actor: str | None = None

    # None leaves the policy's own in place.
    judge: str | None = None
    judge_url: str | None = None
    judge_model: str | None = None
    judge_budget: int = Field(1000, ge=0)
    judge_workers: int = Field(4, ge=1, le=256)

    embedding_url: str | None = None
    diagnoser: str | None = None
    diagnoser_url: str | None = None
    diagnoser_model: str | None = None
    drafter_url: str | None = None
    drafter_model: str | None = None
    rules: Path | None = None
    prompt_characters: int = Field(7000, ge=200, le=200_000)
    service_timeout: float = Field(60.0, gt=0)

    tokens: Path | None = None
    allowed_hosts: Names = ()
    max_upload_megabytes: float = Field(100, gt=0)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
            return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
        except LookupError:
            raise ValueError("no such encoding") from None

    @property
    def reading(self) -> str:
        """The settings that decide which records a file gives."""
        names = {"kind", "text_columns", "id_column", "encoding", "records_path", "field_paths", "passing_logs", "run"}
        return self.model_dump_json(include=names)

    @property
    def files(self) -> list[Path]:
        """The files that the settings come from or name, which no output may replace."""
        named = [settings_file(), self.policy, self.rules, self.tokens, *self.passing_logs]
        return [Path(name) for name in named if name]

    def tolerates(self, set_aside: int, read: int) -> bool:
        return set_aside <= self.max_reject_share * read + 1e-9

    def acting(self, actor: str | None = None) -> str:
        """Who a verdict or correction is recorded for. Only a server's tokens authenticate them."""
        return (actor or "").strip() or self.actor or getpass.getuser()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, InitSettingsSource(settings_cls, _from_file())


def load_settings(**flags: Any) -> Settings:
    """A flag that is None was not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    for name in ("store", "policy", "model"):
        if isinstance(given.get(name), Path):
            given[name] = str(given[name])
    try:
        return Settings(**given)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{settings_file()}: {error}") from None
    except SettingsError as error:
        raise InputError(f"{error}: a list or table in a DEDUPE_LAB_* variable is written as JSON") from None
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            close = get_close_matches(name, Settings.model_fields, 1, 0.7)
            hint = f'did you mean "{close[0]}"?' if close else f"the settings are {', '.join(Settings.model_fields)}"
            raise InputError(f'"{name}" is not a setting; {hint}') from None
        if first["type"] == "value_error" and name in (*OWN_RULES, "field_paths"):
            raise InputError(f"setting {name}: {first['ctx']['error']}") from None
        raise InputError(f"setting {name} = {first['input']!r}: {first['msg'].lower()}") from None


def checked_settings(given: dict[str, Any]) -> dict[str, Any]:
    """These settings alone, as `load_settings` reads them."""
    return load_settings(**given).model_dump(include=set(given)) if given else {}


def as_toml(name: str, value: Any) -> str:
    """A line for dedupe-lab.toml. For a setting that is a list, `value` is one item."""
    written = f"'{value}'" if isinstance(value, str) else f"{value:g}"
    return f"{name} = [{written}]" if name.endswith(("_patterns", "_fields")) else f"{name} = {written}"
