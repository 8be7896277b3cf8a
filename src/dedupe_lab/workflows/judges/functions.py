"""A Python function as the judge."""

import inspect
import sys
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from dedupe_lab.core.errors import InputError, ServiceUnavailable
from dedupe_lab.core.model import Opinion
from dedupe_lab.core.plugins import named_function
from dedupe_lab.text.normalize import clean, shorten
from dedupe_lab.text.secrets import mask_secrets

Function = Callable[[str, str], Any]
_REASON_CHARACTERS = 300
_registered: dict[str, Function] = {}


def register_judge(function: Function) -> str:
    """Gives the name that policies know it by, which changes with the function's `revision` attribute."""
    if not callable(function):
        raise InputError(f"judge must be a function, MODULE:FUNCTION, llm or none, not {function!r}")
    named = function if hasattr(function, "__qualname__") else type(function)
    name = f"{named.__module__}:{named.__qualname__}"
    is_the_only_one = getattr(sys.modules.get(named.__module__), named.__qualname__, None) is function
    if is_the_only_one or hasattr(function, "revision"):
        return _register(name, function)
    # Two lambdas, closures or objects can share a name, and must not share their answers.
    known = (other for other, registered in _registered.items() if registered == function)
    return next(known, None) or _register(f"{name}@{uuid.uuid4().hex[:8]}", function)


def load_judge(setting: str) -> str:
    return setting if setting in _registered else _register(setting, named_function("judge", setting))


def _register(name: str, function: Function) -> str:
    if inspect.iscoroutinefunction(function):
        raise InputError(f"judge {name} is async; write a plain function, which is called from several threads")
    try:
        inspect.signature(function).bind("", "")
    except TypeError:
        raise InputError(f"judge {name} must take two texts, as in judge(a, b)") from None
    except ValueError:
        pass  # A compiled function may have no signature.
    if (revision := getattr(function, "revision", None)) is not None:
        name += f"@{revision}"
    _registered[name] = function
    return name


def ask_function(name: str, ours: str, theirs: str) -> Opinion:
    """The function gives a chance, or a chance and a reason. An exception is an outage."""
    try:
        answer = _registered[name](ours, theirs)
    except Exception as error:
        pair = " and ".join(f'"{shorten(_one_line(text), 60)}"' for text in (ours, theirs))
        raise ServiceUnavailable(
            f"the judge {name} failed on {pair}: {type(error).__name__}: {_one_line(error)}"
        ) from error
    return as_opinion(*answer) if isinstance(answer, tuple) and len(answer) == 2 else as_opinion(answer)


def as_opinion(chance: Any, reason: Any = None) -> Opinion:
    if isinstance(chance, int | float | np.floating | np.integer | np.bool_) and 0 <= chance <= 1:
        return Opinion(float(chance), _one_line(reason or ""))
    return Opinion(None, f"malformed answer {shorten(_one_line(repr(chance)), 80)}")


def _one_line(text: object) -> str:
    return shorten(" ".join(mask_secrets(clean(str(text))).split()), _REASON_CHARACTERS)
