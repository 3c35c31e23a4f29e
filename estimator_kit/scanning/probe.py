"""Asks this installation whether names resolve, in a process that is set up as `run` would.

A process is in one mode for good, so 1.x and 2.x each get their own.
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
from estimator_kit.contract.errors import UsageError
from estimator_kit.process import termination
from estimator_kit.scanning.uses import Name

TENSORFLOW_PACKAGES = ("tensorflow", "tensorflow_estimator", "keras", "tf_keras", "tf_slim")
_FOLLOWED = (*TENSORFLOW_PACKAGES, "numpy", "tensorflow_hub")
_QUESTIONS = "questions"


class Answer(NamedTuple):
    error: str = ""
    resolved: int = 0
    """How many of the name's parts came before the error."""
    is_installed: bool = True
    advice: str = ""
    refusal: str = ""
    may_be_refused: str = ""
    keywords: frozenset[str] | None = None
    """All that a call takes, if that is known."""
    home: str = ""
    """`redirect.ORIGINAL`, or else the package that defines it."""


Answers = Mapping[Name, Answer]


def ask(names: Iterable[Name]) -> tuple[Answers, Answers]:
    """Returns the answers without `--tf1` and with it."""
    # Imports come first, as they add attributes to their packages.
    questions = sorted(set(names), key=lambda name: (bool(name.attributes), name))
    environment = {name: x for name, x in os.environ.items() if name != "ESTIMATOR_KIT"}
    environment |= {"ESTIMATOR_KIT_CONTRIB": str(wheels.folder().parent), "NO_GCE_CHECK": "True"}
    with contextlib.ExitStack() as stack:
        folder = str(stack.enter_context(termination.temporary_folder()))
        environment["TMPDIR"] = folder  # A process that is killed removes none of its own files.
        pathlib.Path(folder, _QUESTIONS).write_bytes(pickle.dumps(questions))
        processes = {}
        for mode in ("tf2", "tf1"):
            # In a folder of its own, no file of the user's can stand in for a library.
            started = termination.child(
                [sys.executable, "-c", f"import {__name__} as probe; probe.serve({mode!r})"],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=(log := stack.enter_context(open(f"{folder}/{mode}.log", "wb"))),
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


def serve(mode: str) -> None:
    installation.install_for_script(mode == "tf1")
    questions = pickle.loads(pathlib.Path(_QUESTIONS).read_bytes())
    loaded = sys.modules.keys() & sys.stdlib_module_names
    answers = {name: _answer(name, name.parts[0] in (*_FOLLOWED, *loaded)) for name in questions}
    pathlib.Path(mode).write_bytes(pickle.dumps(answers))
    os._exit(0)  # TensorFlow takes seconds to shut down.


def _answer(name: Name, may_import: bool) -> Answer:
    """Other packages are only looked for, as importing one would run its code."""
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
    yield from [found] * (len(modules) + bool(name.member))
    for attribute in name.attributes:
        if not isinstance(found, ModuleType | type):
            yield None
            return
        yield (found := getattr(found, attribute))


@functools.cache
def _import(module: str, member: str) -> Any:
    """By a statement in a script's globals, as what an import gives depends on who asks."""
    script: dict[str, Any] = {"__name__": "__main__"}
    exec(f"from {module} import {member} as it" if member else f"import {module} as it", script)
    return script["it"]


def _advice(parts: list[str], parent: Any, error: str) -> str:
    if known := hints.cure(error) or hints.successor(".".join(parts)):
        return known
    if parts[0] not in _FOLLOWED:
        return "If this is Python 2 code, port it to Python 3."
    if " Use " in error:
        return ""
    if parts[0] in TENSORFLOW_PACKAGES and (elsewhere := _public_names().get(parts[-1])):
        return f"The same name is at {min(elsewhere, key=len)}."
    alike = difflib.get_close_matches(parts[-1], dir(parent), 1, 0.85)
    return f"A similar name beside it is {alike[0]}." if alike else ""


@functools.cache
def _public_names() -> dict[str, list[str]]:
    """Returns TensorFlow's, by their last part."""
    found: dict[str, list[str]] = {}
    pending = [("tf", _import("tensorflow", ""))]
    for path, module in pending:
        for name in dir(module):
            if name[0] != "_" and name not in ("compat", "contrib", "raw_ops", "python"):
                with contextlib.suppress(Exception):
                    value = getattr(module, name)
                    found.setdefault(name, []).append(f"{path}.{name}")
                    if isinstance(value, ModuleType) and "api" in str(value.__file__):
                        pending += [(f"{path}.{name}", value)] * (path.count(".") < 2)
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
    return redirect.ORIGINAL if redirect.ORIGINAL in vars(module) else module.__name__.split(".")[0]
