"""Asks this installation whether names resolve, in a process that is set up as by `run`.

A process cannot switch between TensorFlow 1.x and 2.x, so each gets a process of its own.
"""

import contextlib
import os
import pathlib
import pickle
import subprocess
import sys
from collections.abc import Iterable, Mapping

from estimator_kit import installation
from estimator_kit.compat.legacy.originals import wheels
from estimator_kit.compat.legacy.originals.old_keras import choice as keras_choice
from estimator_kit.compat.legacy.python2 import choice as python2_choice
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.contract.errors import UsageError
from estimator_kit.process import termination
from estimator_kit.scanning import lookup
from estimator_kit.scanning.lookup import TENSORFLOW_PACKAGES
from estimator_kit.scanning.names import Answer, Name

__all__ = ["TENSORFLOW_PACKAGES", "Answer", "Answers", "answer_questions", "ask"]

_QUESTIONS = "questions"
_LOOKING_AT = "Looking at "

Answers = Mapping[Name, Answer]


class _LibraryCrashedError(Exception):
    """The import of a package ended a child. Its argument is the package."""


def ask(
    names: Iterable[Name], release: str | None = None, files: Iterable[pathlib.Path] = ()
) -> tuple[Answers, Answers]:
    """Returns the answers for 2.x and for 1.x. The first are of `release`, if that is a 2.x.

    They are for the release of Keras that is pinned for `files`.
    """
    # Imports come first, as they add attributes to their packages.
    questions = sorted(set(names), key=lambda name: (bool(name.attributes), name))
    own = ("ESTIMATOR_KIT", python2_choice.VARIABLE)
    environment = {name: x for name, x in os.environ.items() if name not in own}
    environment |= {"ESTIMATOR_KIT_CONTRIB": str(wheels.folder().parent), "NO_GCE_CHECK": "True"}
    environment |= {"MPLBACKEND": "agg", **_pinned_keras(files)}
    if folders := environment.get("PYTHONPATH"):  # The children work in another folder.
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, folders.split(os.pathsep)))
    modes = (release if release and release != written_for.TF1 else "tf2", "tf1")
    crashed: dict[Name, Answer] = {}
    while True:
        try:
            left = [name for name in questions if name not in crashed]
            plain, tf1 = _ask_children(left, modes, environment)
            return {**plain, **crashed}, {**tf1, **crashed}
        except _LibraryCrashedError as error:
            failure = Answer(f"Importing {error} crashes Python beside this TensorFlow.")
            crashed |= {name: failure for name in questions if name.parts[0] == str(error)}


def _ask_children(
    questions: list[Name], modes: Iterable[str], environment: dict[str, str]
) -> list[Answers]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(termination.temporary_folder())
        (folder / _QUESTIONS).write_bytes(pickle.dumps(questions))
        processes = {}
        for mode in modes:
            log = stack.enter_context(open(folder / f"{mode}.log", "wb"))
            # In a folder of its own, no file of the user's can stand in for a library.
            started = termination.child(
                [
                    sys.executable,
                    "-c",
                    f"import {__name__} as probe; probe.answer_questions({mode!r})",
                ],
                cwd=folder,
                # A process that is killed removes none of its own files.
                env=environment | {"TMPDIR": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            processes[mode] = stack.enter_context(started)
        for mode, process in processes.items():
            if process.wait():
                raise _failure((folder / f"{mode}.log").read_text(errors="replace").strip())
        return [pickle.loads((folder / mode).read_bytes()) for mode in processes]


def _failure(log: str) -> Exception:
    """Returns the error for a child that has ended without its answers."""
    _, is_loaded, last_words = log.rpartition(_LOOKING_AT)
    if is_loaded and last_words.split()[0] not in TENSORFLOW_PACKAGES:
        return _LibraryCrashedError(last_words.split()[0])
    cause = log.rpartition("\n")[2]
    return UsageError(f"TensorFlow does not load here. See `estimator-kit info`. {cause}")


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
    answers = {}
    for name in pickle.loads(pathlib.Path(_QUESTIONS).read_bytes()):
        print(f"{_LOOKING_AT}{name.parts[0]}", flush=True)
        answers[name] = lookup.answer(name)
    pathlib.Path(mode).write_bytes(pickle.dumps(answers))
    os._exit(0)  # TensorFlow takes seconds to shut down.
