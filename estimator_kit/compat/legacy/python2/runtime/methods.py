"""The attributes of dicts, lists, texts, files, iterators and functions that are gone or changed.

Each is chosen by the type of the object, so that a class's own attribute of that name is kept.
"""

import codecs
import functools
import io
import os
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from types import FunctionType, MethodType
from typing import Any

from estimator_kit.compat.legacy.python2.runtime import built_in, meeting, text

_BINARY_CODECS = ("base64", "hex", "zlib")


def _listed(name: str) -> Callable[..., Any]:
    def call(mapping: Any, *args: Any, **kwargs: Any) -> Any:
        found = getattr(mapping, name)(*args, **kwargs)
        return list(found) if isinstance(found, ItemsView | KeysView | ValuesView) else found

    return call


def _sort(items: list[Any], *args: Any, **kwargs: Any) -> None:
    items[:] = built_in.sorted_with_cmp(items, *args, **kwargs)


def _decode(content: Any, encoding: str = "utf-8", errors: str = "strict") -> Any:
    """Text stands for its bytes in UTF-8, with any others escaped as `open` left them."""
    if encoding.replace("-", "_") == "string_escape":
        return text.decoded(vars(codecs)["escape_decode"](text.encoded(content))[0])
    return codecs.decode(text.encoded(content), encoding, errors)


def _encode(content: Any, encoding: str = "utf-8", errors: str = "strict") -> Any:
    if encoding in _BINARY_CODECS:
        return codecs.encode(text.encoded(content), encoding)
    return codecs.encode(text.decoded(content), encoding, errors)


def _format(template: str, /, *args: Any, **kwargs: Any) -> str:
    return template.format(*map(text.for_str, args), **text.for_percent(kwargs))


def _translate(content: str, table: Any, deleted: str = "") -> str:
    kept = content.translate(dict.fromkeys(map(ord, deleted)))
    return kept if table is None else kept.translate(table)


def _write_lines(file: Any, lines: Any) -> None:
    for line in lines:
        text.write(file, line)


# Each name has the types that it is for, and a function that takes the object first.
_CHANGED: dict[str, tuple[Any, Callable[..., Any]]] = {
    "items": (Mapping, _listed("items")),
    "keys": (Mapping, _listed("keys")),
    "values": (Mapping, _listed("values")),
    "sort": (list, _sort),
    "decode": ((str, bytes), _decode),
    "encode": ((str, bytes), _encode),
    "format": (str, _format),
    "translate": (str, _translate),
    "join": (str, meeting.join),
    **{name: (bytes, meeting.method_of_bytes(name)) for name in meeting.METHODS_OF_BYTES},
    "write": (io.IOBase, text.write),
    "writelines": (io.IOBase, _write_lines),
}
# Each name has the types that have lost it, and a function that gives its value.
_GONE: dict[str, tuple[Any, Callable[[Any], Any]]] = {
    "has_key": (object, lambda mapping: mapping.__contains__),
    "iteritems": (object, lambda mapping: lambda: iter(mapping.items())),
    "iterkeys": (object, lambda mapping: lambda: iter(mapping.keys())),
    "itervalues": (object, lambda mapping: lambda: iter(mapping.values())),
    "viewitems": (Mapping, lambda mapping: mapping.items),
    "viewkeys": (Mapping, lambda mapping: mapping.keys),
    "viewvalues": (Mapping, lambda mapping: mapping.values),
    "next": (Iterator, lambda iterator: iterator.__next__),
    "xreadlines": (io.IOBase, lambda file: file.__iter__),
    "message": (BaseException, lambda error: error.args[0] if len(error.args) == 1 else ""),
    "func_code": ((FunctionType, MethodType), lambda function: function.__code__),
    "func_defaults": ((FunctionType, MethodType), lambda function: function.__defaults__),
    "func_globals": ((FunctionType, MethodType), lambda function: function.__globals__),
    "func_name": ((FunctionType, MethodType), lambda function: function.__name__),
    "im_func": (MethodType, lambda method: method.__func__),
    "im_self": (MethodType, lambda method: method.__self__),
}
NAMES = {*_CHANGED, *_GONE}


def attribute(owner: Any, name: str) -> Any:
    """Returns what `owner.name` was."""
    if owner is os.path and name == "join":
        return meeting.join_paths
    if name in _CHANGED:
        kinds, method = _CHANGED[name]
        if isinstance(owner, kinds) and not _has_its_own(owner, name):
            return functools.partial(method, owner)
        return getattr(owner, name)
    kinds, value_of = _GONE[name]
    if isinstance(owner, kinds) and not hasattr(owner, name):
        return value_of(owner)
    return getattr(owner, name)


def _has_its_own(owner: Any, name: str) -> bool:
    """Returns whether a subclass has defined the attribute in a way that must be kept.

    The methods of mappings and files need not be, as their stand-ins call them.
    """
    found = getattr(type(owner), name, None)
    if isinstance(found, FunctionType):
        return not isinstance(owner, Mapping | io.IOBase)
    return found is not None and not callable(found)
