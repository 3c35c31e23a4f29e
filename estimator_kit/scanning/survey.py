"""Runs the steps of a scan in order, and chooses the flags with which the code is to run."""

import dataclasses
import pathlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.releases import pins, written_for
from estimator_kit.contract.errors import UsageError
from estimator_kit.scanning import commands, grading, probe, rules, sources
from estimator_kit.scanning.findings import (
    BLOCKER,
    NEEDS_RELEASE,
    NEEDS_TF1,
    NOT_INSTALLED,
    VERSION_TEST,
    Finding,
    Place,
)
from estimator_kit.scanning.flow import locating, reaching
from estimator_kit.scanning.flow.reaching import Reached
from estimator_kit.scanning.grading import Grader
from estimator_kit.scanning.names import TOP_LEVEL, Reach
from estimator_kit.scanning.project import Project
from estimator_kit.scanning.python2 import advice as python2_advice
from estimator_kit.scanning.sources import ParsedFile

_NOT_A_PROGRAM = re.compile(r"setup\.py|conftest\.py|test_.*|.*_tests?\.py")


class Request(NamedTuple):
    """What to scan, and as what."""

    paths: Sequence[str]
    release: str | None = None
    module: str = ""
    """An entry point by its dotted name."""
    python2: bool = False


class Script(NamedTuple):
    """One program that can be run."""

    file: str
    launch: commands.Launch
    needs_python2: bool
    blockers: set[tuple[Place, str]]
    """The place and kind of each blocker that it reaches."""


@dataclasses.dataclass
class Result:
    """What a scan has found."""

    findings: list[Finding]
    sources: list[ParsedFile]
    """The files that were judged."""
    release: str | None
    """The release of TensorFlow that the code is to run as, if one is known."""
    pin: pins.Pin | None
    """The project's requirement from which `release` was taken, if no flag named it."""
    python2: bool
    scripts: list[Script]


class Survey:
    """One scan. Making it reads the files, and runs none of them."""

    def __init__(self, request: Request) -> None:
        self._request = request
        named = [pathlib.Path(each).expanduser() for each in request.paths]
        self._module_files = _files_of(request.module) if request.module else []
        files = sources.find([*request.paths, *map(str, self._module_files[-1:])])
        entry_paths = {locating.absolute(x) for x in (*named, *self._module_files[-1:])}
        read = [sources.read(path) for path in files]
        self._entries = [x for x in read if locating.absolute(x.path) in entry_paths]
        folders = [locating.absolute(x).parent for x in named if not x.is_dir()]
        if request.module:
            folders.append(pathlib.Path.cwd())
        self._project = Project(read, folders, follows_libraries=True)
        self._named_release = request.release or commands.release_chosen(self._entries)
        self._pin = None if self._named_release else _pin(files if request.module else named)
        pinned = self._pin and self._pin.best_of(list(written_for.LAST_PATCHES))
        self._proposed = self._named_release or pinned or None

    def ask(self) -> tuple[probe.Answers, probe.Answers]:
        """Asks the installation about every library's name that any branch of the code has."""
        files = self._project.with_imports(self._packages_of_the_module())
        names = {x: set(rules.questions(self._project, x)) for x in files}
        with_keras = [x.path for x in files if any(n.parts[0] == "keras" for n in names[x])]
        return probe.ask(
            self._project.tested_names.union(*names.values()), self._proposed, with_keras
        )

    def result(self, answers: tuple[probe.Answers, probe.Answers]) -> Result:
        """Judges the code by the installation's answers."""
        grader, release, found = self._choose_release(answers)
        reached = grader.graph.reached_from(self._start())
        files = sorted(grading.loaded(reached), key=lambda each: each.path)
        if release:
            found = [each for each in found if each.kind != NEEDS_RELEASE]
        is_python2 = self._request.python2 or python2_advice.is_python2(self._project, files, found)
        newer = {str(x.path) for x in files if self._project.uses(x).is_python3}
        found = python2_advice.applied(found, newer, self._request.python2, is_python2)
        found = [self._with_setup(each, release) for each in found] + self._unfit_numpy(files)
        scripts = [self._script(grader, each, is_python2) for each in self._scripts()]
        pin = self._pin if release and release == self._proposed else None
        return Result(found, files, release, pin, is_python2, scripts)

    def _choose_release(
        self, answers: tuple[probe.Answers, probe.Answers]
    ) -> tuple[Grader, str | None, list[Finding]]:
        """Returns the release to run as, its grader, and the findings.

        Only a flag has the code judged as 1.x at once. Without it, the findings show what needs it.
        """
        is_tf1 = self._named_release == written_for.TF1
        grader = Grader(self._project, answers, is_tf1)
        reached = grader.graph.reached_from(self._start())
        found = grader.findings(reached)
        if is_tf1:
            return grader, written_for.TF1, found
        blockers = [each for each in found if each.severity == BLOCKER]
        reasons = [each for each in blockers if each.kind == NEEDS_TF1]
        stops = [each for each in blockers if each.kind == VERSION_TEST]
        is_old = self._request.python2 or python2_advice.is_python2(
            self._project, grading.loaded(reached), found
        )
        is_pinned = self._proposed == written_for.TF1
        if not (reasons or stops or is_pinned or (is_old and not self._proposed)):
            return grader, self._proposed, found
        is_strict = not reasons or len(self._entries) == len(self._project.sources)
        grader = Grader(self._project, answers, tf1=True, is_strict=is_strict)
        as_tf1 = grader.findings(grader.graph.reached_from(self._start()))
        reasons += [_as_need_of_tf1(each) for each in stops if each not in as_tf1]
        gets_worse = any(x.severity == BLOCKER and x not in found for x in as_tf1)
        if reasons or (not gets_worse and not stops):
            return grader, written_for.TF1, sorted({*reasons, *as_tf1})
        return (
            Grader(self._project, answers, tf1=False),
            None if is_pinned else self._proposed,
            found,
        )

    def _start(self) -> Reached:
        """Returns where the code is entered. In a folder, any function may be called."""
        start: Reached = {}
        for source in self._project.sources:
            if source not in self._entries or source.is_notebook:
                start |= reaching.everything_in(source)
        for script in self._scripts():
            if script in self._entries or not _NOT_A_PROGRAM.fullmatch(script.path.name):
                start |= self._start_of(script)
        return start

    def _start_of(self, script: ParsedFile) -> Reached:
        packages = self._packages_of_the_module() if self._is_the_module(script) else []
        return reaching.start_of(script) | {(x, TOP_LEVEL): Reach.CERTAIN for x in packages}

    def _is_the_module(self, script: ParsedFile) -> bool:
        return [locating.absolute(script.path)] == [
            *map(locating.absolute, self._module_files[-1:])
        ]

    def _packages_of_the_module(self) -> list[ParsedFile]:
        places = (locating.Location(locating.absolute(x)) for x in self._module_files[:-1])
        return list(filter(None, map(self._project.file_at, places)))

    def _scripts(self) -> list[ParsedFile]:
        """Returns the files that can be run, those that use TensorFlow first and tests last."""
        files = [each for each in self._project.sources if not each.is_notebook]
        scripts = [
            each
            for each in files
            if each in self._entries
            or len(self._project.sources) == 1
            or (each.tests_its_name and each.path.name != "setup.py")
            or each.path.name == "__main__.py"
        ]
        return sorted(scripts, key=lambda x: ("test" in x.path.name, not _uses_tensorflow(x)))

    def _script(self, grader: Grader, source: ParsedFile, is_python2: bool) -> Script:
        reached = grader.graph.reached_from(self._start_of(source))
        module = self._request.module if self._is_the_module(source) else ""
        launch = commands.launch(self._project, source, reached, module)
        blockers = {(x.place, x.kind) for x in grader.findings(reached) if x.severity == BLOCKER}
        is_newer = self._project.uses(source).is_python3
        needs_python2 = self._request.python2 or (is_python2 and not is_newer)
        return Script(str(source.path), launch, needs_python2, blockers)

    def _with_setup(self, finding: Finding, release: str | None) -> Finding:
        """Names `setup` for a missing package, and drops advice to install what is there."""
        if finding.kind == NOT_INSTALLED and finding.severity == BLOCKER and not finding.fix:
            folder = locating.project_folder(self._project.sources[0].path)
            command = commands.for_an_environment(folder, release == written_for.TF1)
            return finding._replace(fix=f"Install it, or make an environment with `{command}`.")
        if finding.commands and all(map(commands.is_done, finding.commands)):
            return finding._replace(fix="")
        return finding

    def _unfit_numpy(self, files: list[ParsedFile]) -> list[Finding]:
        """Returns a blocker if `run` would stop at this NumPy. One file stands for the project."""
        problem = requirement.problem()
        if not problem:
            return []
        source = next(filter(_uses_tensorflow, files), files[0])
        command = requirement.command()
        fix = f"Run `{command}`, or accept NumPy 2's arithmetic with {requirement.FLAG}."
        place = Place(str(source.path), cell=1 if source.is_notebook else 0)
        return [Finding(place, BLOCKER, "needs-package", "numpy", problem, fix, (command,))]


def _files_of(module: str) -> list[pathlib.Path]:
    """Returns what `python -m module` runs: each package's `__init__.py`, and then the module."""
    for folder in locating.folders_for_modules():
        found = []
        for word in (*module.split("."), "__main__"):
            path = locating.submodule(folder, word) if word else None
            if path is None:
                break
            found.append(path)
            inner = locating.Location(path).folder
            if not inner:
                if len(found) > module.count("."):
                    return found
                break
            folder = inner
    raise UsageError(f"There is no module {module!r} to run in this folder or on PYTHONPATH.")


def _pin(paths: Iterable[pathlib.Path]) -> pins.Pin | None:
    """Returns the requirement on TensorFlow for the first of the paths that has one."""
    return next(filter(None, (pins.find("tensorflow", path) for path in paths)), None)


def _uses_tensorflow(source: ParsedFile) -> bool:
    return any(x in text for text in source.texts.values() for x in probe.TENSORFLOW_PACKAGES)


def _as_need_of_tf1(stop: Finding) -> Finding:
    problem = "The code stops itself here unless TensorFlow is 1.x."
    return Finding(stop.place, BLOCKER, NEEDS_TF1, "tf.__version__", problem, "Add --tf1.")
