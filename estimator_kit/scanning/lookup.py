"""Looks names up in this process. It is the work of the children that `probe` starts."""

import contextlib
import difflib
import functools
import importlib.util
import inspect
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from estimator_kit.compat.legacy import hints, refusals
from estimator_kit.scanning.names import Answer, Name

TENSORFLOW_PACKAGES = ("tensorflow", "tensorflow_estimator", "keras", "tf_keras", "tf_slim")
# Their functions' signatures tell what they take. NumPy's and others' are made lenient by `run`.
_WITH_TRUE_SIGNATURES = ("scipy", "sklearn")
# Importing any other package might run the user's code, or code that does more than define names.
_WELL_KNOWN = re.compile(
    r"absl|google\.protobuf|h5py|keras_\w+|matplotlib|numpy|pandas|PIL|sentencepiece|six|skimage"
    r"|tensorboard|tensorflow_\w+|yaml"
)
_ACTS_ON_IMPORT = {"antigravity", "idlelib", "test", "this", "turtledemo"}


def may_import(name: Name) -> bool:
    """Returns whether a name's package is one whose import is known to be harmless."""
    package = name.parts[0]
    if package in sys.stdlib_module_names:
        return package not in _ACTS_ON_IMPORT
    is_known = any(map(_WELL_KNOWN.fullmatch, (package, ".".join(name.parts[:2]))))
    return is_known or package in (*TENSORFLOW_PACKAGES, *_WITH_TRUE_SIGNATURES)


def answer(name: Name) -> Answer:
    """Looks one name up. Of a package that it may not import, it checks only that it is there."""
    package = name.parts[0]
    if missing := _missing_package(name):
        error = f"No module named {missing!r}"
        cure = hints.cure(error) or ""
        return Answer(error, missing.count("."), is_installed=False, advice=cure)
    if not may_import(name) or "__main__" in name.parts:
        return Answer(is_found=len(name.parts) == 1)
    found, resolved = None, 0
    try:
        for found in _walk(name):  # noqa: B007
            resolved += 1
    except BaseException as error:
        said = str(error).strip().partition("\n")[0] or type(error).__name__
        return Answer(said, resolved, advice=_advice(name.parts[: resolved + 1], found, said))
    known = Answer(is_found=found is not None, version=found if type(found) is str else "")
    if package in _WITH_TRUE_SIGNATURES and not hasattr(found, "__wrapped__"):
        return known._replace(signature=_signature(found))
    if package not in TENSORFLOW_PACKAGES:
        return known
    return known._replace(
        refusal=refusals.reason(found),
        may_be_refused=refusals.reason_within(found),
        signature=_signature(found),
    )


def _missing_package(name: Name) -> str:
    """Returns the package that is not installed, if any. It may share a namespace, as `google`."""
    parts = Name(name.module, name.member).parts
    for count in range(1, len(parts) + 1):
        package = ".".join(parts[:count])
        if package in sys.modules:
            spec = getattr(sys.modules[package], "__spec__", None)
        elif not (spec := importlib.util.find_spec(package)):
            is_served = count == 1 and may_import(name) and _is_served(package)
            return "" if is_served else package
        if not spec or spec.origin or package in TENSORFLOW_PACKAGES:
            break  # It has code of its own, which a look inside would run.
        if not spec.submodule_search_locations or may_import(Name(package)):
            break
    return ""


def _is_served(package: str) -> bool:
    """Returns whether `run` answers an import by itself, although no such package is installed."""
    try:
        _import(package, "")
    except ModuleNotFoundError as error:
        return error.name != package
    except Exception:
        return True  # The lookup will report the error.
    return True


def _walk(name: Name) -> Iterator[Any]:
    """Yields what each part stands for, up to the first that is neither module nor class."""
    modules = name.module.split(".")
    try:
        found = _import(name.module, name.member)
    except ImportError:
        for count in range(1, len(modules) + 1):  # To tell which part is to blame.
            yield _import(".".join(modules[:count]), "")
        raise
    for _ in modules:
        yield found
    if name.member:
        yield found
    for attribute in name.attributes:
        if not isinstance(found, ModuleType | type):
            yield None
            return
        found = getattr(found, attribute)
        yield found


@functools.cache
def _import(module: str, member: str) -> Any:
    """Imports as a script would, since the kit's redirection depends on who imports."""
    script: dict[str, Any] = {"__name__": "__main__"}
    exec(f"from {module} import {member} as it" if member else f"import {module} as it", script)
    return script["it"]


def _advice(parts: list[str], parent: Any, error: str) -> str:
    """Suggests a fix for a name whose last part is missing from `parent`, or returns nothing."""
    if known := hints.cure(error) or hints.successor(".".join(parts)):
        return known
    if " Use " in error:  # The error gives its own advice.
        return ""
    if parts[0] in TENSORFLOW_PACKAGES and (elsewhere := _public_names().get(parts[-1])):
        return f"The same name is at {min(elsewhere, key=len)}."
    alike = difflib.get_close_matches(parts[-1], dir(parent), 1, 0.85)
    return f"A similar name beside it is {alike[0]}." if alike else ""


@functools.cache
def _public_names() -> dict[str, list[str]]:
    """Returns TensorFlow's public dotted names, down to `tf.a.b.name`, by their last part."""
    found: dict[str, list[str]] = {}
    pending = [("tf", _import("tensorflow", ""))]
    while pending:
        path, module = pending.pop(0)
        for name in dir(module):
            if name.startswith("_") or name in ("compat", "contrib", "raw_ops", "python"):
                continue
            with contextlib.suppress(Exception):
                value = getattr(module, name)
                found.setdefault(name, []).append(f"{path}.{name}")
                is_api_module = isinstance(value, ModuleType) and "api" in str(value.__file__)
                if is_api_module and path.count(".") < 2:
                    pending.append((f"{path}.{name}", value))
    return found


def _signature(function: Any) -> inspect.Signature | None:
    """Returns what a function takes, without the defaults' values, which may not be picklable."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    has_an_arg_scope = hasattr(function, "_key_op")  # It may supply any argument.
    plain = []
    for each in parameters:
        is_variadic = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        is_optional = each.default is not each.empty or (has_an_arg_scope and not is_variadic)
        default = None if is_optional else each.empty
        plain.append(inspect.Parameter(each.name, each.kind, default=default))
    try:
        return inspect.Signature(plain)
    except ValueError:
        return None
