"""Imports a project's libraries in its new environment, and proposes changes for those that fail.

An old release often installs and then fails to import. None of the project's own code is run.
"""

import dataclasses
import json
import pathlib
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from estimator_kit.process import termination
from estimator_kit.setting_up import import_names, uv
from estimator_kit.setting_up.imports import Code
from estimator_kit.setting_up.needs import Need
from estimator_kit.setting_up.resolving import Resolution

TENSORFLOW = "tensorflow.estimator"

# Whether each name of these exists is for `scan` to tell.
_SCANNED = (
    "tensorflow",
    "tensorflow_estimator",
    "keras",
    "keras_applications",
    "keras_preprocessing",
)


class Failure(NamedTuple):
    """Why one import has failed."""

    error: str
    missing: str | None = None
    """The module that was not found, if that was the cause."""
    packages: Sequence[str] = ()
    """The installed packages whose code was running, the outermost first."""


def names_to_try(code: Code, resolution: Resolution) -> list[str]:
    """Returns the imports that are not the project's own, with TensorFlow first."""
    names = []
    for name in code.imported:
        top = name.partition(".")[0]
        is_installed = not resolution.packages.keys().isdisjoint(import_names.packages_for(name))
        if top not in _SCANNED and (is_installed or top not in code.maybe_own):
            names.append(name)
    return [TENSORFLOW, *sorted(names)]


def run(
    python: pathlib.Path, flags: Sequence[str], names: Sequence[str], work: pathlib.Path
) -> dict[str, Failure]:
    """Imports names as a script under `run` would, and returns the failures by name."""
    folder = work / "trial"
    folder.mkdir(exist_ok=True)
    # As a part of this package, it would not count as legacy code.
    script = shutil.copy(pathlib.Path(__file__).with_name("try_imports.py"), folder)
    failures = {}
    waiting = list(names)
    while waiting:
        (folder / "names").write_text("\n".join(waiting), encoding="utf-8")
        (folder / "result").write_text("")
        done = termination.run_child(
            [str(python), "-m", "estimator_kit.run", *flags, str(script), "names", "result"],
            cwd=folder,
            env=uv.child_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        ended = f"Python ended with code {done.returncode}: {last_words}"
        if b"Timeout (" in done.stderr:
            ended = "The import does not end"
        lines = (folder / "result").read_text(encoding="utf-8").splitlines()
        if not lines:
            return {TENSORFLOW: Failure(ended)}
        for line in lines:
            name, _, outcome = line.partition("\t")
            if not outcome:
                failures[name] = Failure(ended, packages=import_names.packages_for(name))
            elif fields := json.loads(outcome):
                failures[name] = Failure(**fields)
        waiting = waiting[len(lines) :]
    return failures


def remedies(failures: Iterable[Failure], resolution: Resolution) -> dict[str, Need]:
    """Returns the needs to add or change, by name.

    A known package that a library imports and has not declared is added. Otherwise, the innermost
    package of the traceback that the project has pinned loses its pin.
    """
    pinned = {x.name: x for x in resolution.needs if x.versions and not (x.url or x.is_from_user)}
    changed = {}
    for failure in failures:
        involved = [canonicalize_name(each) for each in reversed(failure.packages)]
        lacking = import_names.packages_for(failure.missing or "")
        culprit = next((pinned[name] for name in involved if name in pinned), None)
        if involved and lacking and resolution.packages.keys().isdisjoint(lacking):
            note = "it is imported there, and not declared"
            changed[lacking[0]] = Need(
                lacking[0], f"import {failure.missing}", involved[0], note=note
            )
        elif culprit:
            note = f"{resolution.packages[culprit.name].version} fails with {failure.error}"
            changed[culprit.name] = dataclasses.replace(
                culprit, versions=SpecifierSet(), note=note, has_failed=True
            )
    return changed


def is_absent(name: str, failure: Failure) -> bool:
    """Returns whether an import has failed because no package has its top-level module."""
    is_of_this_name = f"{name}.".startswith(f"{failure.missing}.")
    is_top_level = "." not in str(failure.missing).removeprefix("google.").removeprefix("cloud.")
    return is_of_this_name and is_top_level and not failure.packages


def as_lines(failures: Mapping[str, Failure], code: Code) -> list[str]:
    """Returns a line for each distinct error, with the first import that meets it."""
    lines: dict[str, str] = {}
    for name, failure in failures.items():
        place = f" ({code.imported[name]})" if name in code.imported else ""
        lines.setdefault(failure.error, f"{name}{place}: {failure.error}")
    return list(lines.values())
