"""Python 2's built-in functions that are gone or changed.

A converted module gets those that it mentions as globals, which its own definitions then replace.
"""

import contextlib
import decimal
import functools
import importlib
import itertools
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from estimator_kit.compat.legacy.python2.runtime import files, hashing, operators, text


def map_to_list(function: Any, *iterables: Iterable[Any]) -> list[Any]:
    """Is `map`, which filled up the shorter iterables with None."""
    if len(iterables) == 1 and function is str:
        return [str(text.for_str(item)) for item in iterables[0]]
    if len(iterables) == 1:
        return list(iterables[0] if function is None else map(function, iterables[0]))
    rows = itertools.zip_longest(*iterables)
    return list(rows if function is None else itertools.starmap(function, rows))


def filter_to_list(function: Any, iterable: Iterable[Any]) -> Any:
    """Is `filter`, which gave a text for a text and a tuple for a tuple."""
    kept = filter(function, iterable)
    if isinstance(iterable, str):
        return "".join(kept)
    return tuple(kept) if isinstance(iterable, tuple) else list(kept)


def zip_to_list(*iterables: Iterable[Any]) -> list[Any]:
    """Is `zip`."""
    return list(zip(*iterables, strict=False))


def range_to_list(*bounds: Any) -> Any:
    """Is `range`. For a tensor of a graph it gives `tf.range`, as AutoGraph did."""
    try:
        return list(range(*bounds))
    except TypeError:
        tensorflow = sys.modules.get("tensorflow")
        if tensorflow and any(map(tensorflow.is_tensor, bounds)):
            return tensorflow.range(*bounds)
        raise


def lazily(function: Any) -> Any:
    """Returns today's `range` for Python 2's, and any other function as it is."""
    return range if function is range_to_list else function


def round_half_away(number: Any, ndigits: int = 0) -> float:
    """Is `round`, which gave a float and took a half away from zero."""
    value = float(number)
    if not math.isfinite(value):
        return value
    exact = decimal.Context(prec=decimal.MAX_PREC, rounding=decimal.ROUND_HALF_UP)
    last_place = decimal.Decimal(f"1e{-ndigits}")
    return float(exact.quantize(decimal.Decimal(value), last_place))


def sorted_with_cmp(
    iterable: Iterable[Any], cmp: Any = None, key: Any = None, reverse: bool = False
) -> list[Any]:
    """Is `sorted`, which took a function to compare with, and any mix of types."""
    items = list(iterable)
    if cmp is None:
        with contextlib.suppress(TypeError):
            return sorted(items, key=key, reverse=reverse)
    return sorted(items, key=_key_from(cmp or operators.cmp, key), reverse=reverse)


def largest(*values: Any, **options: Any) -> Any:
    """Is `max`."""
    return _extreme(max, values, options)


def smallest(*values: Any, **options: Any) -> Any:
    """Is `min`."""
    return _extreme(min, values, options)


def _extreme(choose: Any, values: Any, options: dict[str, Any]) -> Any:
    items = list(values[0]) if len(values) == 1 else values
    try:
        return choose(items, **options)
    except TypeError:
        options["key"] = _key_from(operators.cmp, options.get("key"))
    return choose(items, **options)


def _key_from(compare: Callable[[Any, Any], int], key: Any) -> Callable[[Any], Any]:
    comparable = functools.cmp_to_key(compare)
    return comparable if key is None else lambda item: comparable(key(item))


def is_instance(value: Any, kinds: Any) -> bool:
    """Is `isinstance`, for which NumPy's int64 was an int."""
    numpy = sys.modules.get("numpy")
    if numpy and type(value) is numpy.int64 and isinstance(0, kinds):
        return True
    return isinstance(value, kinds)


def old_hash(value: Any) -> int:
    """Is `hash`. Within a `__hash__` it is today's, so that an object still meets its equals."""
    if sys._getframe(1).f_code.co_name == "__hash__":
        return hash(value)
    known = hashing.of(value)
    return hash(value) if known is None else known


def reload(module: Any) -> Any:
    """Is `reload`. Scripts reload `sys` only to get at `setdefaultencoding`."""
    return module if module is sys else importlib.reload(module)


def apply(function: Any, args: Any = (), kwargs: Any = None) -> Any:
    """Is `apply`."""
    return function(*args, **(kwargs or {}))


def execfile(path: str, own_globals: Any = None, own_locals: Any = None) -> None:
    """Is `execfile`."""
    from estimator_kit.compat.legacy.python2 import loading

    if own_globals is None:
        caller = sys._getframe(1)
        own_globals, own_locals = caller.f_globals, caller.f_locals
    with open(path, "rb") as file:
        code = loading.compile_script(file.read(), path)
    exec(code, own_globals, own_locals)


def evaluated_input(prompt: str = "") -> Any:
    """Is `input`, which evaluated what it read."""
    caller = sys._getframe(1)
    return eval(code_for(eval, input(prompt), ()), caller.f_globals, caller.f_locals)


def code_for(function: Any, source: Any, futures: tuple[str, ...]) -> Any:
    """Converts the text that is given to `eval` or `exec`. Returns anything else as it is."""
    if function not in (eval, exec) or not isinstance(source, str | bytes):
        return source
    return _compiled(text.decoded(source), function.__name__, futures)


@functools.lru_cache(256)
def _compiled(source: str, mode: str, futures: tuple[str, ...]) -> Any:
    from estimator_kit.compat.legacy.python2 import conversion

    return conversion.compile_text(source, mode, futures)


@contextlib.contextmanager
def kept_from_star(own_globals: dict[str, Any]) -> Iterator[None]:
    """Keeps `from module import *` from putting that module's built-ins over this one's names."""
    before = {name: own_globals[name] for name in BY_NAME if name in own_globals}
    yield
    for name, value in before.items():
        if own_globals[name] is BY_NAME[name]:
            own_globals[name] = value


BY_NAME: dict[str, Any] = {
    "StandardError": Exception,
    "apply": apply,
    "basestring": (str, bytes),
    "buffer": memoryview,
    "cmp": operators.cmp,
    "execfile": execfile,
    "file": files.File,
    "filter": filter_to_list,
    "hash": old_hash,
    "input": evaluated_input,
    "intern": sys.intern,
    "isinstance": is_instance,
    "long": int,
    "map": map_to_list,
    "max": largest,
    "min": smallest,
    "open": files.open_file,
    "range": range_to_list,
    "raw_input": input,
    "reduce": functools.reduce,
    "reload": reload,
    "round": round_half_away,
    "sorted": sorted_with_cmp,
    "unichr": chr,
    "unicode": text.Unicode,
    "xrange": range,
    "zip": zip_to_list,
}
