"""The parameters of every function and method: their names, their order and their defaults."""

import enum
import functools
import inspect

import tensorflow as tf

from tests.differential import names as _names

ONE_IN = 1
ALLOWS_MORE = True  # A parameter may be added after the old ones.
_NOT_FOR_CALLERS = ("self", "cls", "_sentinel")


def names():
    return list(_names.public())


def calls(name, accepts):
    yield f"parameters({name!r}, {_own_members(name)!r})"


def parameters(name, members):
    """Returns the parameters of a function, or of a class and these of its members."""
    found = _names.look_up(name)
    is_a_class = isinstance(found, type)
    described = {"": _of_class(found) if is_a_class else _described(found)}
    for member in members.split():
        if hasattr(found, member):
            is_a_method = inspect.isfunction(inspect.getattr_static(found, member, None))
            described[member] = _described(getattr(found, member), is_a_method)
    return described


def _of_class(found):
    """Describes the first of `__init__`, `__new__` and the metaclass that names any parameter."""
    ways = [_described(x, True) for x in (found.__init__, found.__new__, type(found).__call__)]
    return next((each for each in ways if len(each) > 1), ways[0])


def _described(function, is_a_method=False):
    """Returns each parameter by its position, or by its name if it has none."""
    found = {"exists": True}
    try:
        every = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # A property, a constant, or a function in C.
        return found
    named = [x for x in every[is_a_method:] if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]
    for index, each in enumerate(x for x in named if x.name not in _NOT_FOR_CALLERS):
        place = each.name if each.kind == each.KEYWORD_ONLY else str(index)
        found[place] = each.name
        if each.default is not each.empty:
            found[f"{each.name}="] = _as_text(each.default)
    return found


def _as_text(default):
    if isinstance(default, (tuple, list)):
        return str(list(map(_as_text, default)))
    if isinstance(default, (tf.DType, enum.Enum)):
        return default.name
    if type(default) in (int, float):
        return f"{default:g}"
    return str(default) if isinstance(default, (bool, str, type(None))) else "an object"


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
