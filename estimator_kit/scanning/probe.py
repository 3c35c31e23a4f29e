"""Asks this installation whether names resolve, in a process that is set up as by `run`.

A process cannot switch between TensorFlow 1.x and 2.x, so each gets a process of its own.
"""

import contextlib
import difflib
import functools
import importlib.util
import inspect
import os
import pathlib
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any, NamedTuple

from estimator_kit import installation
from estimator_kit.compat.legacy import hints, redirect, refusals
from estimator_kit.compat.legacy.originals import wheels
from estimator_kit.compat.legacy.originals.old_keras import choice as keras_choice
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.contract.errors import UsageError
from estimator_kit.process import termination
from estimator_kit.scanning.names import Name

TENSORFLOW_PACKAGES = ("tensorflow", "tensorflow_estimator", "keras", "tf_keras", "tf_slim")
_IMPORTED_PACKAGES = (*TENSORFLOW_PACKAGES, "numpy", "tensorflow_hub")
_QUESTIONS = "questions"


class Answer(NamedTuple):
    """What came of looking up one name. The default means that nothing is known against it."""

    error: str = ""
    resolved: int = 0
    """How many of the name's parts came before the error."""
    is_installed: bool = True
    advice: str = ""
    refusal: str = ""
    """Why calling it raises an error here, although it exists."""
    may_be_refused: str = ""
    """Why something that it may call does so."""
    keywords: frozenset[str] | None = None
    """All the keywords that a call takes, if they are known."""
    home: str = ""
    """`redirect.ORIGINAL` if `install-contrib` unpacks it, or else the package that defines it."""


Answers = Mapping[Name, Answer]


def ask(
    names: Iterable[Name], release: str | None = None, files: Iterable[pathlib.Path] = ()
) -> tuple[Answers, Answers]:
    """Returns the answers for 2.x and for 1.x. The first are of `release`, if that is a 2.x.

    They are for the release of Keras that is pinned for `files`.
    """
    # Imports come first, as they add attributes to their packages.
    questions = sorted(set(names), key=lambda name: (bool(name.attributes), name))
    environment = {name: x for name, x in os.environ.items() if name != "ESTIMATOR_KIT"}
    environment |= {"ESTIMATOR_KIT_CONTRIB": str(wheels.folder().parent), "NO_GCE_CHECK": "True"}
    environment |= _pinned_keras(files)
    with contextlib.ExitStack() as stack:
        folder = str(stack.enter_context(termination.temporary_folder()))
        environment["TMPDIR"] = folder  # A process that is killed removes none of its own files.
        pathlib.Path(folder, _QUESTIONS).write_bytes(pickle.dumps(questions))
        processes = {}
        for mode in (release if release and release != written_for.TF1 else "tf2", "tf1"):
            log = stack.enter_context(open(f"{folder}/{mode}.log", "wb"))
            # In a folder of its own, no file of the user's can stand in for a library.
            started = termination.child(
                [
                    sys.executable,
                    "-c",
                    f"import {__name__} as probe; probe.answer_questions({mode!r})",
                ],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            processes[mode] = stack.enter_context(started)
        for mode, process in processes.items():
            if process.wait():
                said = pathlib.Path(folder, f"{mode}.log").read_text(errors="replace").strip()
                cause = said.rpartition("\n")[2]
                raise UsageError(
                    f"TensorFlow does not load here. See `estimator-kit info`. {cause}"
                )
        plain, tf1 = (pickle.loads(pathlib.Path(folder, mode).read_bytes()) for mode in processes)
    return plain, tf1


def _pinned_keras(files: Iterable[pathlib.Path]) -> dict[str, str]:
    """Returns the variable that gives the child, in its own folder, the project's Keras."""
    try:
        keras = keras_choice.for_project(dict.fromkeys(file.parent for file in files))
    except UsageError as error:
        print(f"warning: {error}", file=sys.stderr)
        return {}
    return {keras_choice.VARIABLE: keras.as_variable()} if keras.source else {}


def answer_questions(mode: str) -> None:
    """Is the child process of `ask`. It reads the names from its folder, and writes the answers."""
    installation.install_for_script(written_for.from_variable(mode))
    questions = pickle.loads(pathlib.Path(_QUESTIONS).read_bytes())
    loaded = sys.modules.keys() & sys.stdlib_module_names
    answers = {
        name: _answer(name, name.parts[0] in (*_IMPORTED_PACKAGES, *loaded)) for name in questions
    }
    pathlib.Path(mode).write_bytes(pickle.dumps(answers))
    os._exit(0)  # TensorFlow takes seconds to shut down.


def _answer(name: Name, may_import: bool) -> Answer:
    """Looks one name up. Without `may_import`, it only checks that the package is installed.

    Importing an unknown package would run its code.
    """
    package = name.parts[0]
    if package not in sys.modules and not importlib.util.find_spec(package):
        error = f"No module named {package!r}"
        return Answer(error, is_installed=False, advice=hints.cure(error) or "")
    if not may_import or "__main__" in name.parts:
        return Answer()
    found, resolved = None, 0
    try:
        for found in _walk(name):  # noqa: B007
            resolved += 1
    except BaseException as error:
        said = str(error).partition("\n")[0] or type(error).__name__
        return Answer(said, resolved, advice=_advice(name.parts[: resolved + 1], found, said))
    if package not in TENSORFLOW_PACKAGES:
        return Answer()
    return Answer(
        refusal=refusals.reason(found),
        may_be_refused=refusals.reason_within(found),
        keywords=_keywords(found),
        home=_home(found),
    )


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
    if parts[0] not in _IMPORTED_PACKAGES:
        return "If this is Python 2 code, port it to Python 3."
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


def _keywords(function: Any) -> frozenset[str] | None:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters)
    return None if takes_any else frozenset(each.name for each in parameters)


def _home(value: Any) -> str:
    module = value if isinstance(value, ModuleType) else inspect.getmodule(value)
    if module is None:
        return ""
    is_unpacked = redirect.ORIGINAL in vars(module) or redirect.OLD_KERAS in vars(module)
    return redirect.ORIGINAL if is_unpacked else module.__name__.split(".")[0]
