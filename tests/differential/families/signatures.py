"""The parameters of every function and method: their names, their order and their defaults."""

import enum
import functools
import inspect

import tensorflow as tf

from tests.differential import names as _names

ONE_IN = 1
ALLOWS_MORE = True  # A parameter may be added after the old ones.
_PLAIN = (bool, int, float, str, type(None), enum.Enum)


def names():
    return list(_names.public())


def calls(name, accepts):
    yield f"parameters({name!r}, {_own_members(name)!r})"


def parameters(name, members):
    """Returns the parameters of a function, or of a class and these of its members."""
    found = _names.look_up(name)
    described = {"": _described(found)}
    for member in members.split():
        described[member] = _described(getattr(found, member)) if hasattr(found, member) else {}
    return described


def _described(function):
    """Returns each parameter by its position, or by its name if it has none."""
    try:
        every = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # A property, a constant, or a function in C.
        return {"exists": True}
    found = {"exists": True}
    named = [x for x in every if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]
    for index, each in enumerate(x for x in named if x.name not in ("self", "cls")):
        place = each.name if each.kind == each.KEYWORD_ONLY else str(index)
        found[place] = each.name
        if each.default is not each.empty:
            found[f"{each.name}="] = _as_text(each.default)
    return found


def _as_text(default):
    if isinstance(default, (tuple, list)):
        return str(list(map(_as_text, default)))
    if isinstance(default, tf.DType):
        return default.name
    return str(default) if isinstance(default, _PLAIN) else "an object"


def _own_members(name):
    """Lists a class's public members, without those that it has from another public class."""
    found = _names.look_up(name)
    if not isinstance(found, type) or hasattr(found, "DESCRIPTOR"):
        return ""
    members = set()
    for base in found.__mro__:
        is_foreign = not base.__module__.startswith(("tensorflow", "keras"))
        if base is not found and (is_foreign or id(base) in _public_identities()):
            break
        members.update(each for each in vars(base) if not each.startswith("_"))
    return " ".join(sorted(members))


@functools.lru_cache(None)
def _public_identities():
    return {id(_names.look_up(each)) for each in _names.public()}
