"""The API that keeps state: optimizers, `tf.layers`, cells, metrics, variables, files and datasets.

The calls are in the text files here. A paragraph's first line lists names, and each line below it
is one of these:

- A call, in which `@` stands for the name. The first call, and each that starts with `+`, is also
  made with each optional argument of `@(...)`, and with other inputs.
- `keyword= one | another`, with the values of an optional argument. Those under `*` serve all.

The calls are written for 1.15. On 2.x each is made eagerly, and the first also with `tf.compat.v1`.
The functions that they use are in `running`, `models`, `files` and `datasets`.
"""

import functools
import pathlib
import re

import tensorflow as tf

from tests.differential import names as _names
from tests.differential import observing, tables, variations  # noqa: F401
from tests.differential.families.stateful.datasets import *  # noqa: F403
from tests.differential.families.stateful.files import *  # noqa: F403
from tests.differential.families.stateful.models import *  # noqa: F403
from tests.differential.families.stateful.running import *  # noqa: F403

ONE_IN = 60
SLACK = 3
TIMEOUT_SECONDS = 60

_OPTION = re.compile(r"(\w+)= (.*)")
_IS_1X = tf.__version__.startswith("1.")
_INPUTS = {
    "dtypes": ("float16", "float64", "int32"),
    "values": ("zeros", "ties", "empty"),
    "forms": ("batch", "unranked", "numpy"),
}


@functools.lru_cache(None)
def _table():
    table = {}
    for path in sorted(pathlib.Path(__file__).parent.glob("*.txt")):
        for name, lines in tables.read(f"stateful/{path.name}").items():
            table.setdefault(name, []).extend(lines)
    return table


def names():
    roots = ["tf"] if _IS_1X else ["tf", "tf.compat.v1"]
    return [x for root in roots for name in _table() for x in [f"{root}.{name}"] if _exists(x)]


def _exists(name):
    try:
        return callable(_names.look_up(name))
    except AttributeError:
        return False


def calls(name, accepts):
    root = "tf.compat.v1." if "compat.v1" in name else "tf."
    lines = _table()[name[len(root) :]]
    lines = [re.sub(r"\btf\.(?!compat\.)", root, x) for x in (*_table()["*"], *lines)]
    options = dict(x.groups() for x in map(_OPTION.fullmatch, lines) if x)
    for index, line in enumerate(x for x in lines if not _OPTION.fullmatch(x)):
        call = line.lstrip("+ ")
        plain = call.replace("@", name)
        yield plain
        if root != "tf." and accepts(plain):
            return  # The recording of 1.15 compares the rest.
        if (index == 0 or line.startswith("+")) and accepts(plain):
            yield from (x.replace("@", name) for x in _with_options(call, name, options))
            if _IS_1X and index == 0:
                yield from variations.of_inputs(plain, **_INPUTS)


def _with_options(call, name, options):
    """Yields the call with each optional argument in its first `@(...)`."""
    if "@(" not in call:
        return
    start = end = call.index("@(") + 2
    while call[start:end].count("(") != call[start:end].count(")") or call[end] != ")":
        end += 1
    try:
        keywords = variations.options(_names.look_up(name), options, taken=call[start:end])
    except ValueError:  # What is written in C has no signature.
        return
    for keyword in keywords:
        yield f"{call[:end]}{', ' if end > start else ''}{keyword}{call[end:]}"
