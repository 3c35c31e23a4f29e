"""The one format in which we write down where a module's names have gone.

A table maps each of today's homes to the names that it has taken, with spaces between them:

    {"numpy": "NaN=nan product=prod", "pickle": "loads", "math": "math=.", "python.ops.cond": "*"}

- `name` has kept its spelling.
- `old=new` has been renamed. `new` may have dots, and `.` is the home itself.
- `*` stands for every name of that home, and is tried last, in the table's order.

A home that starts with `python.` is TensorFlow's, and one with `estimator.` is Estimator's.

Every process with ESTIMATOR_KIT set loads this file, so it imports next to nothing.
"""

import importlib

from estimator_kit.compat.import_hooks import MISSING

Table = dict[str, str]

_SHORT_PREFIXES = {
    "python.": "tensorflow.python.",
    "estimator.": "tensorflow_estimator.python.estimator.",
}


def full_name(module: str) -> str:
    """Spells out a module's name that starts with `python.` or `estimator.`."""
    package, dot, rest = module.partition(".")
    return _SHORT_PREFIXES.get(package + dot, package + dot) + rest


def places(table: Table) -> dict[str, tuple[str, list[str]]]:
    """Returns, for each name that is spelled out, its home and the attributes that lead to it."""
    found: dict[str, tuple[str, list[str]]] = {}
    for home, names in table.items():
        for entry in names.split():
            old, _, new = entry.partition("=")
            if new == ".":
                found[old] = (home, [])
            elif old != "*":
                found[old] = (home, (new or old).split("."))
    return found


def find(table: Table, name: str) -> object:
    """Imports and returns what an old name stands for today, or MISSING if the table lacks it."""
    place = places(table).get(name)
    if place is None:
        return _find_under_star(table, name)
    home, attributes = place
    found = importlib.import_module(full_name(home))
    for attribute in attributes:
        found = getattr(found, attribute)
    return found


def _find_under_star(table: Table, name: str) -> object:
    for home, names in table.items():
        if "*" not in names.split():
            continue
        try:
            module = importlib.import_module(full_name(home))
        except ModuleNotFoundError:  # An older release has not made this module yet.
            continue
        if name in vars(module):  # Not `getattr`, which could come back here.
            return vars(module)[name]
    return MISSING
