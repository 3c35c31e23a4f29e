"""Calls that Python, NumPy and PyYAML have stopped accepting since 2019."""

import builtins
import collections
import contextlib
import functools
import numbers
import os
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any

from estimator_kit.compat.legacy.ecosystem import (
    lenient,
    universal_newlines,
)
from estimator_kit.compat.legacy.ecosystem.lenient import Retry, with_arguments, with_keywords
from estimator_kit.compat.patches import Patch, Scope

_PYTHON_TAGS = "tag:yaml.org,2002:python/"


def _object_array(value: Any) -> Any:
    """Returns a list as an array, of objects if its rows differ in length."""
    import numpy as np

    if isinstance(value, list | tuple | collections.deque):
        try:
            return np.asarray(value)
        except ValueError:
            return np.array(value, dtype=object)
    return value


def _as_int_if_whole(value: Any) -> Any:
    return round(value) if isinstance(value, numbers.Real) and value % 1 == 0 else value


def _as_array_if_number(value: Any) -> Any:
    import numpy as np

    return np.asarray(value) if isinstance(value, numbers.Number) else value


def _as_sequence(value: Any) -> Any:
    is_sequence = hasattr(value, "__getitem__") or not isinstance(value, Iterable)
    return value if is_sequence else list(value)


def _from_bytes(real: Any, string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> Any:
    import numpy as np

    data = string.encode() if isinstance(string, str) else string
    return np.frombuffer(data, dtype, count).copy()


def _load_text(real: Any, fname: Any, *args: Any, delimiter: str, **kwargs: Any) -> Any:
    """Reads a table whose delimiter is a line break or several characters, which NumPy refuses."""
    with contextlib.ExitStack() as stack:
        if isinstance(fname, str | os.PathLike):
            fname = stack.enter_context(open(fname, encoding=kwargs.get("encoding")))
        lines = [line.rstrip("\r\n").replace(delimiter, "\x1f") for line in fname]
    return real(lines, *args, delimiter="\x1f", **kwargs)


def _linspace(real: Any, start: Any, stop: Any, num: Any, *args: Any, **kwargs: Any) -> Any:
    return real(start, stop, int(num), *args, **kwargs)


def _print_all(real: Any, *args: Any, threshold: Any, **kwargs: Any) -> None:
    real(*args, threshold=sys.maxsize, **kwargs)  # NaN was the usual way to say so.


def _shuffle(real: Any, *args: Any, **kwargs: Any) -> None:
    """Shuffles with the caller's own source of random numbers, which was the last argument."""
    given = [*args, *kwargs.values()]  # A method's begin with its `self`.
    items, draw = given[-2:]
    if draw is None:
        real(*args[: len(given) - 1])
        return
    for last in range(len(items) - 1, 0, -1):
        other = int(draw() * (last + 1))
        items[last], items[other] = items[other], items[last]


def _load_yaml(real: Any, stream: Any) -> Any:
    """Loads YAML with tuples and the tags that the program has added, but no Python names."""
    import yaml

    def refuse(_: Any, tag: str, node: Any) -> None:
        problem = (
            f"yaml.load without a loader does not resolve !!python/{tag}. If you trust the file, "
            "pass Loader=yaml.UnsafeLoader."
        )
        raise yaml.constructor.ConstructorError(problem=problem, problem_mark=node.start_mark)

    known = yaml.FullLoader.yaml_multi_constructors
    others = {x: known[x] for x in known if not str(x).startswith(_PYTHON_TAGS)}

    class WithoutNames(yaml.FullLoader):
        yaml_multi_constructors = {_PYTHON_TAGS: refuse, **others}  # noqa: RUF012

    return real(stream, WithoutNames)


def _as_seed(value: Any) -> Any:
    """Returns the hash of a seed whose type `random` no longer takes."""
    is_seed = value is None or isinstance(value, int | float | str | bytes | bytearray)
    # Python took the hash as an unsigned number.
    return value if is_seed or hasattr(value, "getrandbits") else hash(value) % 2**64


_RAGGED = {"inhomogeneous shape": with_arguments(_object_array)}
_COPY = {"Unable to avoid copy": lambda real, *args, copy, **more: real(*args, copy=None, **more)}
_FLOATS = {"cannot be interpreted as an integer": with_arguments(_as_int_if_whole)}
_SETS = {"must be a sequence": with_arguments(lambda x: tuple(x) if isinstance(x, Set) else x)}
_SHUFFLE = {"argument 'random'|takes 2 positional arguments but 3": _shuffle}
_SEEDS = {"only supported seed types": with_arguments(_as_seed)}

# For each function, its retries by a pattern of the error that they answer.
_CALLS: dict[str, Mapping[str, Retry]] = {
    "numpy:array": _RAGGED | _COPY,
    "numpy:append,argmax,array_split,asanyarray,asarray,copy,delete,mean,ndim": _RAGGED,
    "numpy:savez,savez_compressed,shape,size,take,transpose,unique": _RAGGED,
    "numpy:loadtxt": {"delimiter. cannot be a newline|must be a single unicode": _load_text},
    "numpy:save": _RAGGED | with_keywords(fix_imports=None),
    "numpy.random:choice,permutation": _RAGGED,
    "numpy:column_stack,dstack,hstack,stack,vstack": {
        "a .sequence. type": with_arguments(_as_sequence)
    },
    "numpy:sum": _RAGGED | {"generator": lambda real, a, *_, **__: builtins.sum(a)},
    "numpy:nanpercentile,nanquantile,percentile,quantile": with_keywords(interpolation="method"),
    "numpy:histogram,histogram2d,histogramdd": with_keywords(normed="density"),
    "numpy:corrcoef": with_keywords(bias=None, ddof=None),
    "numpy:reshape": _RAGGED | with_keywords(newshape="shape"),
    "numpy:unravel_index": with_keywords(dims="shape"),
    "numpy:array2string": with_keywords(style=None),
    "numpy:can_cast": {"does not support Python": with_arguments(_as_array_if_number)},
    "numpy:nan_to_num": _COPY,
    "numpy:fromstring": {"binary mode": _from_bytes},
    "numpy:linspace": {"interpreted as an integer": _linspace},
    "numpy:set_printoptions": {"threshold must be": _print_all},
    "codecs:open": universal_newlines.RETRIES,
    "io:open": universal_newlines.RETRIES,
    "pathlib:Path.open": universal_newlines.RETRIES,
    # Not `json.load` itself, which has read the file by the time that the keyword is refused.
    "json:JSONDecoder.__init__": with_keywords(encoding=None),
    "math:factorial": _FLOATS,
    "random:randrange": _FLOATS,
    "random:Random.randrange": _FLOATS,
    "random:sample": _SETS,
    "random:Random.sample": _SETS,
    "random:seed": _SEEDS,
    "random:Random.seed": _SEEDS,
    "random:shuffle": _SHUFFLE,
    "random:Random.shuffle": _SHUFFLE,
    "yaml:load,load_all": {"argument: 'Loader'": _load_yaml},
}

_REFUSED = "Accepts old keywords and arguments, where the call would fail"
_LENIENT = {Patch(target, Scope.LEGACY, _REFUSED): retries for target, retries in _CALLS.items()}


@functools.cache
def restore() -> None:
    """Patches these calls, so that one that fails in legacy code is retried in its old meaning."""
    universal_newlines.restore()
    for patch, retries in _LENIENT.items():
        patch.on_import(functools.partial(_make_lenient, patch, retries))


def _make_lenient(patch: Patch, retries: Mapping[str, Retry]) -> None:
    prefix = patch.target.removesuffix(",".join(patch.names))
    with patch.applying() as (owner,):
        for name in patch.names:
            lenient.make_lenient(owner, name, prefix + name, retries)
