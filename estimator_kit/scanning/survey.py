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
from estimator_kit.scanning.python2 import converter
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
    release: str | None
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


class _Verdict(NamedTuple):
    """How the code fares with one release of TensorFlow."""

    release: str | None
    findings: list[Finding]
    files: list[ParsedFile]
    newer_files: set[str]
    """Those with syntax that only Python 3 takes."""
    is_python2: bool
    scripts: list[Script]

    def blockers(self, kind: str) -> list[Finding]:
        return [each for each in self.findings if (each.severity, each.kind) == (BLOCKER, kind)]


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
        verdict = self._judge(answers, self._named_release == written_for.TF1)
        if self._named_release != written_for.TF1 and self._may_be_for_tf1(verdict):
            verdict = self._with_tf1_if_better(answers, verdict)
        release, found = verdict.release, verdict.findings
        if release:
            found = [each for each in found if each.kind != NEEDS_RELEASE]
        is_python2 = self._request.python2 or verdict.is_python2
        found = python2_advice.applied(
            found, verdict.newer_files, self._request.python2, is_python2
        )
        if is_python2:
            found += converter.failures(verdict.files)
        found = [self._with_setup(each, release) for each in found]
        scripts = [
            each._replace(needs_python2=is_python2 and each.file not in verdict.newer_files)
            for each in verdict.scripts
        ]
        pin = self._pin if release and release == self._proposed else None
        found += self._unfit_numpy(verdict.files)
        return Result(found, verdict.files, release, pin, is_python2, scripts)

    def _judge(
        self, answers: tuple[probe.Answers, probe.Answers], tf1: bool, is_strict: bool = True
    ) -> _Verdict:
        """Judges the code as 1.15, or as 2.x, would run it."""
        grader = Grader(self._project, answers, tf1, is_strict)
        reached = grader.graph.reached_from(self._start())
        found = grader.findings(reached)
        files = sorted(grading.loaded(reached), key=lambda each: each.path)
        release = None if self._proposed == written_for.TF1 else self._proposed
        release = written_for.TF1 if tf1 else release
        return _Verdict(
            release,
            found,
            files,
            {str(each.path) for each in files if self._project.uses(each).is_python3},
            python2_advice.is_python2(self._project, files, found),
            [self._script(grader, each, release) for each in self._scripts()],
        )

    def _may_be_for_tf1(self, verdict: _Verdict) -> bool:
        if verdict.blockers(NEEDS_TF1) or verdict.blockers(VERSION_TEST):
            return True
        if self._proposed:
            return self._proposed == written_for.TF1
        return self._request.python2 or verdict.is_python2

    def _with_tf1_if_better(
        self, answers: tuple[probe.Answers, probe.Answers], as_tf2: _Verdict
    ) -> _Verdict:
        """Judges the code anew as 1.x, whose version tests take other branches.

        What needs the flag stays among the findings, so only a scan with the flag can pass.
        """
        reasons = as_tf2.blockers(NEEDS_TF1)
        # A folder may hold programs for 1.x beside others for 2.x.
        may_be_mixed = bool(reasons) and len(self._entries) < len(self._project.sources)
        as_tf1 = self._judge(answers, tf1=True, is_strict=not may_be_mixed)
        stops = as_tf2.blockers(VERSION_TEST)
        reasons += [_as_need_of_tf1(each) for each in stops if each not in as_tf1.findings]
        is_worse = any(x.severity == BLOCKER and x not in as_tf2.findings for x in as_tf1.findings)
        if not reasons and (is_worse or stops):
            return as_tf2
        found, scripts = as_tf1.findings, as_tf1.scripts
        if may_be_mixed and self._proposed != written_for.TF1 and not as_tf1.is_python2:
            needs = {(each.place, kind) for each in reasons for kind in (NEEDS_TF1, VERSION_TEST)}
            pairs = zip(as_tf1.scripts, as_tf2.scripts, strict=True)
            scripts = [old if new.blockers & needs else new for old, new in pairs]
            met = {blocker for each in scripts for blocker in each.blockers}
            found = [x for x in found if x.kind != VERSION_TEST or (x.place, x.kind) in met]
        return as_tf1._replace(findings=sorted({*reasons, *found}), scripts=scripts)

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

    def _script(self, grader: Grader, source: ParsedFile, release: str | None) -> Script:
        reached = grader.graph.reached_from(self._start_of(source))
        module = self._request.module if self._is_the_module(source) else ""
        launch = commands.launch(self._project, source, reached, module)
        blockers = {(x.place, x.kind) for x in grader.findings(reached) if x.severity == BLOCKER}
        return Script(str(source.path), launch, release, False, blockers)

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
        top, *inner = module.split(".")
        path = locating.submodule(folder, top) if top else None
        found = locating.descend(locating.Location(path), [*inner, "__main__"]) if path else []
        if len(found) > len(inner) and not found[-1].folder:
            return [each.path for each in found]
    raise UsageError(f"There is no module {module!r} to run in this folder or on PYTHONPATH.")


def _pin(paths: Iterable[pathlib.Path]) -> pins.Pin | None:
    """Returns the requirement on TensorFlow for the first of the paths that has one."""
    return next(filter(None, (pins.find("tensorflow", path) for path in paths)), None)


def _uses_tensorflow(source: ParsedFile) -> bool:
    return any(x in text for text in source.texts.values() for x in probe.TENSORFLOW_PACKAGES)


def _as_need_of_tf1(stop: Finding) -> Finding:
    problem = "The code stops itself here unless TensorFlow is 1.x."
    return Finding(stop.place, BLOCKER, NEEDS_TF1, "tf.__version__", problem, "Add --tf1.")
