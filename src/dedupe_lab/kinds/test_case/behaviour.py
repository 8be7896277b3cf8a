"""A scenario taken apart into separate evidence: title, feature, Background, setup, action and assertion."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import regex

from dedupe_lab.core.model import Value, digest
from dedupe_lab.text.normalize import collapse, is_placeholder, plain_punctuation
from dedupe_lab.text.style import Style
from dedupe_lab.text.values import parse
from dedupe_lab.text.wording import Wording, read_wording
from dedupe_lab.text.words import stem, symbols

_VALUE = re.compile(r"\"([^\"\n]*)\"|(?<!\w)'([^'\n]*)'(?!\w)|`([^`\n]*)`|(?<![\w<])(\d+(?:[.,]\d+)*)")
_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")
_NAME_PART = re.compile(r"\d+(?:\W\d+)+|[^\W_]+|[<>=+*#%]|-(?=\d)")
_ARGUMENT_WORDS = 2000
# Other numbers in a step may be example data.
_CODES = frozenset({"status code", "exit code", "error code", "service port"})


@dataclass(frozen=True, slots=True)
class Step:
    """`template` is the step without its values, and `words` is all of it, table or doc string included."""

    text: str
    argument: str
    wording: Wording
    template: str
    values: tuple[str, ...]
    words: tuple[str, ...]
    codes: frozenset[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Behaviour:
    title: Wording
    title_key: str
    feature: Wording
    feature_key: str
    rule: str
    background: tuple[Step, ...]
    steps: tuple[Step, ...]
    assertions: tuple[Step, ...]
    # Word sequences, by part.
    parts: Mapping[str, tuple[str, ...]]
    # The stems and the quoted or numeric values of the steps.
    vocabulary: frozenset[str]
    values: frozenset[str]
    table_rows: tuple[str, ...]
    body_hash: str
    fingerprint: str
    style: Style
    # The incidental values of a scenario that a program wrote.
    ignored: tuple[Value, ...]

    @property
    def keys(self) -> tuple[str, ...]:
        named = (f"title {self.title_key}", f"scenario {self.feature_key}/{self.title_key}") if self.title_key else ()
        return (f"body {self.body_hash}", *named)


def read_behaviour(fields: Mapping[str, Any], style: Style) -> Behaviour:
    body = fields["parsed_scenario"]
    background = tuple(_read_step(step["text"], step["argument"]) for step in body["background"])
    steps = tuple(_read_step(step["text"], step["argument"]) for step in body["steps"])
    by_phase = {
        phase: tuple(step for step, source in zip(steps, body["steps"], strict=True) if source["phase"] == phase)
        for phase in ("setup", "action", "assertion")
    }
    examples = collapse("\n".join(body["examples"]))
    parts = {name: _words_of(part) for name, part in {**by_phase, "background": background, "steps": steps}.items()}
    parts["examples"] = _words(examples)
    title = "" if is_placeholder(fields["summary"]) else fields["summary"]
    tables = [*(step.argument for step in steps), *body["examples"]]
    exact = [(step.text, step.argument) for step in background + steps]
    whole = "\n".join([*(part for step in exact for part in step), examples])
    printed = parse(whole, style) if style == "machine" else None
    return Behaviour(
        title=_read_name(title),
        title_key=_name_key(title),
        feature=_read_name(fields["feature_name"]),
        feature_key=_name_key(fields["feature_name"]),
        rule=" ".join(_words(fields["rule_name"])),
        background=background,
        steps=steps,
        assertions=by_phase["assertion"],
        parts=parts,
        vocabulary=frozenset(map(stem, set(parts["steps"]))),
        values=frozenset(value.casefold() for step in steps for value in step.values),
        table_rows=tuple(row for table in tables if table.startswith("|") for row in table.split("\n")),
        body_hash=digest(exact[len(background) :], examples),
        # Where the Background ends does not change what runs.
        fingerprint=printed.template if printed else digest(exact, examples),
        style=style,
        ignored=printed.values if printed else (),
    )


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


def _words_of(steps: tuple[Step, ...]) -> tuple[str, ...]:
    return tuple(word for step in steps for word in step.words)


def _name_key(name: str) -> str:
    """Equal for "Editing an e-mail" and "Edit email". Signs stay: they may be all that tells two titles apart."""
    words = [word for word in _NAME_PART.findall(name.casefold()) if word not in ("a", "an", "the")]
    # The stemmer drops a final "e" from long words alone, and "commandline" must equal "command line".
    return "".join(stem(word)[0] + stem(word)[1:].removesuffix("e") for word in words)


@lru_cache(maxsize=4096)
def _read_name(name: str) -> Wording:
    return read_wording(plain_punctuation(name))


# Suites repeat their steps, so most are read once.
@lru_cache(maxsize=20_000)
def _read_step(text: str, argument: str) -> Step:
    text = collapse(plain_punctuation(text))
    return Step(
        text=text,
        argument="\n".join(map(collapse, argument.splitlines())),
        wording=read_wording(text),
        template=" ".join(_words(_VALUE.sub(" ", text))),
        values=tuple("".join(groups) for groups in _VALUE.findall(text)),
        words=_words(text) + _words(argument)[:_ARGUMENT_WORDS],
        codes=frozenset(fact for fact in parse(text.replace('"', ""), "machine").facts if fact[0] in _CODES)
        | {("symbol", symbol) for symbol in symbols(text)},
    )
