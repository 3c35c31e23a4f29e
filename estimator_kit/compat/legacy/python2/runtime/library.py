"""The names in modules that are gone or changed. Only converted code sees them so."""

import functools
import hashlib
import importlib
import json
import math
import random
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from estimator_kit.compat import moved_names
from estimator_kit.compat.import_hooks import MISSING
from estimator_kit.compat.legacy.python2.runtime import built_in, files, hashing, operators, text

_HERE, _FILES = __name__, files.__name__
_NUMPY = {operators.__name__: "divide=numpy_divide"}
_NAMES: dict[str, moved_names.Table] = {
    "builtins": {"builtins": "Set=set ImmutableSet=frozenset"},
    "codecs": {_FILES: "getreader getwriter"},
    "collections": {"collections.abc": "DictMixin=MutableMapping"},
    "csv": {
        _FILES: "reader=csv_reader writer=csv_writer DictReader=csv_dict_reader "
        "DictWriter=csv_dict_writer"
    },
    "hashlib": {_HERE: "md5 sha1 sha256"},
    "itertools": {
        "builtins": "ifilter=filter imap=map izip=zip",
        "itertools": "ifilterfalse=filterfalse izip_longest=zip_longest",
    },
    "json": {_HERE: "dump=dump_json dumps=json_text load=load_json loads=from_json"},
    "math": {_HERE: "ceil floor"},
    "np": _NUMPY,  # As `from utilities import *` may bring it.
    "numpy": _NUMPY,
    "operator": {operators.__name__: "div=divide idiv=divide_in_place"},
    "os": {"os": "getcwdu=getcwd", _FILES: "fdopen"},
    "pickle": {_FILES: "dump=dump_pickle load=load_pickle loads=load_pickle_from_text"},
    "random": {_HERE: "seed"},
    "string": {
        "builtins": "atof=float atoi=int maketrans=str.maketrans lower=str.lower upper=str.upper "
        "find=str.find replace=str.replace split=str.split strip=str.strip zfill=str.zfill",
        "string": "letters=ascii_letters lowercase=ascii_lowercase uppercase=ascii_uppercase",
        _HERE: "join",
    },
    "sys": {"sys": "maxint=maxsize", _HERE: "setdefaultencoding=do_nothing exc_clear=do_nothing"},
    "types": {
        "builtins": "BooleanType=bool DictType=dict FloatType=float IntType=int ListType=list "
        "LongType=int StringType=str StringTypes=str TupleType=tuple UnicodeType=str"
    },
    "urllib": {"urllib.parse": "*", "urllib.request": "*"},
    "urllib.request": {"urllib.parse": "*"},
}
_PLACES = {module: moved_names.places(table) for module, table in _NAMES.items()}


def names_that_differ(module: str) -> list[str]:
    """Returns those names of a module that the table spells out."""
    return list(_PLACES.get(module, ()))


def may_differ(module: str, name: str) -> bool:
    """Returns whether this name of a module needs `member`."""
    return "*" in _NAMES.get(module, {}).values() or name in _PLACES.get(module, ())


def member(module: Any, name: str) -> Any:
    """Returns what `module.name` was. A variable that only has a module's name is no problem."""
    if not isinstance(module, ModuleType) or module.__name__ not in _NAMES:
        return getattr(module, name)
    if name not in _PLACES[module.__name__] and hasattr(module, name):
        return getattr(module, name)
    found = _find(module.__name__, name)
    return getattr(module, name) if found is MISSING else found


@functools.cache
def _find(module: str, name: str) -> object:
    return moved_names.find(_NAMES[module], name)


def imported(module: str, name: str) -> Any:
    """Returns what `from module import name` gave."""
    try:
        return member(__import__(module, fromlist=[name]), name)
    except AttributeError:
        raise ImportError(f"cannot import name {name!r} from {module!r}", name=module) from None


def sibling(package: str, module: str, bound: str) -> ModuleType:
    """Imports a module of the package, and returns the one that the statement binds."""
    importlib.import_module(f"{package}.{module}")
    return importlib.import_module(f"{package}.{bound}")


def do_nothing(*_: Any) -> None:
    """Stands for a function that is no longer needed."""


def ceil(number: Any) -> float:
    """Is `math.ceil`, which gave a float."""
    return float(math.ceil(number)) if math.isfinite(number) else float(number)


def floor(number: Any) -> float:
    """Is `math.floor`, which gave a float."""
    return float(math.floor(number)) if math.isfinite(number) else float(number)


def join(words: Iterable[str], separator: str = " ") -> str:
    """Is `string.join`."""
    return separator.join(words)


def seed(a: Any = None) -> None:
    """Is `random.seed`, which took the hash of a text or a tuple."""
    known = hashing.of(a) if isinstance(a, str | bytes | tuple) else None
    random.seed(a if known is None else known % 2**64)


def _digest(name: str, content: Any = b"") -> Any:
    return hashlib.new(name, text.encoded(content))


md5, sha1, sha256 = (functools.partial(_digest, name) for name in ("md5", "sha1", "sha256"))


def json_text(value: Any, *args: Any, encoding: str = "", **options: Any) -> str:
    """Is `json.dumps`, which took bytes and NumPy's int64."""
    own_default = options.get("default")

    def default(item: Any) -> Any:
        if isinstance(item, bytes):
            return text.decoded(item)
        if built_in.is_instance(item, int):
            return int(item)
        return (own_default or json.JSONEncoder().default)(item)

    if "cls" not in options:
        options["default"] = default
    return json.dumps(value, *args, **options)


def dump_json(value: Any, file: Any, *args: Any, **options: Any) -> None:
    """Is `json.dump`, whose file could be open in binary."""
    text.write(file, json_text(value, *args, **options))


def from_json(content: Any, encoding: str = "", **options: Any) -> Any:
    """Is `json.loads`, which took an encoding, and gave dicts in Python 2's order."""
    if "cls" not in options:
        options.setdefault("object_hook", hashing.in_order)
    return json.loads(content, **options)


def load_json(file: Any, encoding: str = "", **options: Any) -> Any:
    """Is `json.load`."""
    return from_json(file.read(), **options)
