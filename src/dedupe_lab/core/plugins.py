"""Functions that users name as MODULE:FUNCTION."""

import sys
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.settings import project_folder


def named_function(role: str, name: str) -> Callable[..., Any]:
    # A console script does not look in the working folder, where a user's module most likely is.
    folders = dict.fromkeys(str(folder.resolve()) for folder in (Path(), project_folder()))
    sys.path += [folder for folder in folders if folder not in sys.path]
    try:
        function: Callable[..., Any] = resolve_name(name)
    except Exception as error:
        raise InputError(f'{role} "{name}" cannot be loaded ({error}); write MODULE:FUNCTION') from None
    if not callable(function):
        raise InputError(f'{role} "{name}" is not a function; write MODULE:FUNCTION')
    return function
