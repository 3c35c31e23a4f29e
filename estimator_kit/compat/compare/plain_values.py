"""Finds the numbers, texts and arrays that a function or an object holds. Imports no TensorFlow."""

from __future__ import annotations

import contextlib
import functools
import itertools
import numbers
import os
import types
import zlib
from typing import Any, Iterator

import numpy as np

from . import script_source

_DEPTH = 10
_MOST_ITEMS = 200
_MOST_VALUES = 50_000
_LIBRARIES = ("tensorflow", "keras", "tf_keras", "absl", "logging", "threading", "estimator_kit")
_OPTIMIZERS = ("Optimizer", "LearningRateSchedule")
# These classes of the libraries hold nothing but settings.
_SETTINGS = ("HParams", "SecondOrStepTimer")


def of_attributes(holder: Any) -> dict[str, Any]:
    """Returns the plain values in an object's attributes, and those that its own methods name."""
    parts = dict(vars(holder))
    for kind in type(holder).__mro__:
        if not is_of_a_library(kind):
            parts.update((k, x) for k, x in vars(kind).items() if not k.startswith("__"))
    return of_items(parts)


def of_items(items: dict[str, Any]) -> dict[str, Any]:
    """Returns the plain values within `items`, each by its path. An array gives its checksum."""
    found: dict[str, Any] = {}
    for name, item in items.items():
        found.update(itertools.islice(_within(item, name, _DEPTH, {}), _MOST_VALUES))
    return found


def is_of_a_library(function_or_class: Any) -> bool:
    """Returns whether TensorFlow or another library that knows no script defines it."""
    return str(function_or_class.__module__).startswith(_LIBRARIES)


def _within(value: Any, path: str, depth: int, seen: dict[int, Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (numbers.Number, str, bytes, os.PathLike, type(None))):
        yield path, value
    elif isinstance(value, np.ndarray) or hasattr(value, "to_numpy"):
        yield path, f"{zlib.crc32(np.asarray(value).tobytes()):x}"
    elif depth and id(value) not in seen:
        seen[id(value)] = value
        for name, part in itertools.islice(_parts(value), _MOST_ITEMS):
            yield from _within(part, f"{path}.{name}", depth - 1, seen)


def _parts(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, (list, tuple)):
        yield "length", str(len(value))
        yield from enumerate(value)
    elif isinstance(value, functools.partial):
        yield from {"function": value.func, "args": value.args, **value.keywords}.items()
    elif isinstance(value, types.MethodType):
        yield from {"function": value.__func__, "self": value.__self__}.items()
    elif isinstance(value, types.FunctionType):
        yield from _parts_of_function(value)
    elif type(value).__name__ in ("FlagValues", "_FlagValuesWrapper"):
        yield from value.flag_values_dict().items()
    elif any(kind.__name__.startswith(_OPTIMIZERS) for kind in type(value).__mro__):
        # Its containers fill with the variables of each graph.
        yield "class", type(value).__name__
        yield from ((k, x) for k, x in vars(value).items() if isinstance(x, float) or k == "_hyper")
    elif type(value).__name__ in _SETTINGS or not _is_opaque(value):
        yield from getattr(value, "__dict__", {}).items()


def _is_opaque(value: Any) -> bool:
    return isinstance(value, (type, types.ModuleType)) or is_of_a_library(type(value))


def _parts_of_function(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    code = function.__code__
    yield "code", f"{code.co_filename}:{code.co_firstlineno}"
    yield "defaults", function.__defaults__
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            yield name, cell.cell_contents
    if is_of_a_library(function):
        return
    names = _names_in(code)
    for name in filter(function.__globals__.__contains__, names):
        value = function.__globals__[name]
        if _is_a_namespace_of_the_script(value):  # As in `config.RATE`.
            value = {key: vars(value)[key] for key in names if key in vars(value)}
        yield name, value


def _names_in(code: types.CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return list(dict.fromkeys([*code.co_names, *(x for each in inner for x in _names_in(each))]))


def _is_a_namespace_of_the_script(value: Any) -> bool:
    if isinstance(value, types.ModuleType):
        return script_source.is_the_scripts(vars(value).get("__file__") or "<")
    return isinstance(value, type) and not is_of_a_library(value)
