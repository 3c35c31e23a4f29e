"""Runs a scan, and writes its result as text or JSON."""

import collections
import dataclasses
import gc
import json
import shlex
from collections.abc import Iterator, Sequence

from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.releases import pins, written_for
from estimator_kit.scanning import sources
from estimator_kit.scanning.findings import BLOCKER, INSTALL_EXTRA, NOTE, UNLISTED, Finding, Place
from estimator_kit.scanning.project import Project
from estimator_kit.scanning.rules import NEEDS_RELEASE, NEEDS_TF1, Judge

FORMAT = 1
_MOST_SCRIPTS = 8
_UNSEEN = (
    "A scan cannot see names that are made at run time, methods of values, data or results.\n"
    "`estimator-kit compare` checks the results."
)


@dataclasses.dataclass(frozen=True)
class Report:
    """The result of one run of `scan`: the findings, and how to set up and run the code."""

    findings: list[Finding]
    files: int
    lines: int
    release: str | None
    """The release of TensorFlow that the code is to run as, if one is known."""
    pin: pins.Pin | None
    """The project's requirement from which `release` was taken, if no flag named it."""
    setup: list[str]
    scripts: list[str]
    has_notebooks: bool

    @property
    def tf1(self) -> bool:
        """Whether the code is to run with `--tf1`."""
        return self.release == written_for.TF1

    @property
    def is_ready(self) -> bool:
        """Whether no finding is a blocker."""
        return all(each.severity != BLOCKER for each in self.findings)

    @property
    def commands(self) -> list[str]:
        """The shell command that runs each script."""
        paths = (f"./{path}" if path.startswith("-") else path for path in self.scripts)
        return [f"{self._run_command} {shlex.quote(path)}" for path in paths]

    @property
    def _run_command(self) -> str:
        words = ["estimator-kit run"]
        if self.tf1:
            words.append("--tf1")
        elif self.release:
            words.append(f"--written-for={self.release}")
        if requirement.is_numpy_2_accepted():
            words.append(requirement.FLAG)
        return " ".join(words)

    def as_json(self) -> str:
        """Returns what `--json` prints."""
        content = {
            "format": FORMAT,
            "ready": self.is_ready,
            "files": self.files,
            "lines": self.lines,
            "tf1": self.tf1,
            "written_for": self.release,
            "pin": self.pin and str(self.pin),
            "findings": [_as_dict(finding) for finding in self.findings],
            "setup": self.setup,
            "run": self.commands,
        }
        return json.dumps(content, indent=2)

    def as_text(self) -> str:
        """Returns the findings in groups, their totals, and the commands to run next."""
        counts = collections.Counter(each.severity for each in self.findings)
        totals = " and ".join(_counted(counts[each], each) for each in (BLOCKER, NOTE))
        outcome = f"{totals.capitalize()} in {_counted(self.files, 'file')}.\n{_UNSEEN}"
        text = "\n\n".join([*self._groups(), outcome, *self._instructions()])
        return text.encode(errors="backslashreplace").decode()

    def _groups(self) -> Iterator[str]:
        """Yields a paragraph for each problem. Blockers come last, where a terminal shows them."""
        groups: dict[tuple[str, ...], list[Finding]] = collections.defaultdict(list)
        for x in self.findings:
            problem = "These names are TensorFlow 1.x's." if _requires_tf1(x) else x.problem
            groups[x.severity, x.kind, problem, x.fix].append(x)
        for key in sorted(groups, key=lambda key: key[0] == BLOCKER):
            severity, kind, problem, fix = key
            lines = [f"{severity} [{kind}]: {problem}"]
            if fix:
                lines.append(f"Fix: {fix}")
            lines += _places(groups[key])
            yield "\n  ".join(lines)

    def _instructions(self) -> Iterator[str]:
        if self.pin:
            yield (
                f"The project asks for {self.pin}, so it seems written for {self.release}.\n"
                "If it ran on another release, name that one with --written-for."
            )
        if self.setup:
            yield "\n  ".join(["To set up:", *self.setup])
        if self.has_notebooks:
            arguments = f'written_for="{self.release}"' if self.release else ""
            if self.tf1:
                arguments = "tf1=True"
            if arguments and requirement.is_numpy_2_accepted():
                arguments += ", numpy2=True"
            call = f"estimator_kit.install({arguments})"
            yield f"To start a notebook:\n  import estimator_kit; {call}"
        if self.scripts or not self.has_notebooks:
            lines = self.commands[:_MOST_SCRIPTS] or [f"{self._run_command} SCRIPT"]
            if len(self.scripts) > _MOST_SCRIPTS:
                lines.append(f"# and {len(self.scripts) - _MOST_SCRIPTS} more scripts")
            yield "\n  ".join(["To run:", *lines])


def scan(paths: Sequence[str], release: str | None) -> Report:
    """Scans files and folders, and judges the code as `run --written-for=release` would run it.

    Without a release, it proposes the one that the project's requirements suggest.
    """
    gc.disable()  # Syntax trees have no cycles, and searching them takes longer than the scan.
    try:
        return _scan(paths, release)
    finally:
        gc.enable()


def _scan(paths: Sequence[str], release: str | None) -> Report:
    project = Project([sources.read(path) for path in sources.find(paths)])
    pin = None if release else _pin(paths)
    proposed = pin.best_of(list(written_for.LAST_PATCHES)) if pin else release
    # Only a flag has the code judged as 1.x. Without it, the findings show what needs --tf1.
    judge = Judge(project, release if proposed == written_for.TF1 else proposed)
    found = sorted({x for source in project.sources for x in judge.findings(source)})
    found += _unfit_numpy(project, judge)
    if any(map(_requires_tf1, found)):
        release = written_for.TF1
    release = release or proposed
    if release:
        found = [each for each in found if each.kind != NEEDS_RELEASE]
    return Report(
        findings=[each for each in found if each.severity != UNLISTED],
        files=len(project.sources),
        lines=sum(each.lines for each in project.sources),
        release=release,
        pin=pin if release and release == proposed else None,
        setup=_setup_commands(found, release == written_for.TF1),
        scripts=_scripts(project, judge),
        has_notebooks=any(each.is_notebook for each in project.sources),
    )


def _unfit_numpy(project: Project, judge: Judge) -> list[Finding]:
    """Returns a blocker if `run` would stop at this NumPy. One file stands for the project."""
    problem = requirement.problem()
    if not problem:
        return []
    source = next(filter(judge.uses_tensorflow, project.sources), project.sources[0])
    command = requirement.command()
    fix = f"Run `{command}`, or accept NumPy 2's arithmetic with {requirement.FLAG}."
    place = Place(str(source.path), cell=1 if source.is_notebook else 0)
    return [Finding(place, BLOCKER, "needs-package", "numpy", problem, fix, (command,))]


def _pin(paths: Sequence[str]) -> pins.Pin | None:
    """Returns the requirement on TensorFlow for the first of the paths that has one."""
    return next(filter(None, (pins.find("tensorflow", path) for path in paths)), None)


def _setup_commands(findings: list[Finding], tf1: bool) -> list[str]:
    """Returns each command once. The one that installs the extra `contrib` comes first."""
    commands = dict.fromkeys(command for each in findings for command in each.commands)
    others = [command for command in commands if command != INSTALL_EXTRA]
    return [INSTALL_EXTRA, *others] if tf1 or INSTALL_EXTRA in commands else others


def _scripts(project: Project, judge: Judge) -> list[str]:
    """Returns the files that can be run, those that use TensorFlow first and tests last."""
    files = [each for each in project.sources if not each.is_notebook]
    scripts = [x for x in files if project.uses(x).is_script or len(project.sources) == 1]
    scripts.sort(key=lambda x: ("test" in x.path.name, not judge.uses_tensorflow(x)))
    return [str(each.path) for each in scripts if each.path.name != "setup.py"]


def _requires_tf1(finding: Finding) -> bool:
    return finding.kind == NEEDS_TF1 and finding.severity == BLOCKER


def _places(findings: list[Finding]) -> Iterator[str]:
    """Yields the places of one problem. Names of 1.x are many, so each file shows its first."""
    by_file = collections.defaultdict(list)
    for finding in findings:
        by_file[finding.place.file].append(finding)
    for in_file in by_file.values():
        first, *others = in_file
        if not _requires_tf1(first):
            yield from map(str, dict.fromkeys(each.place for each in in_file))
        elif others:
            yield f"{first.place}: {first.name}, and {len(others):,} more in this file"
        else:
            yield f"{first.place}: {first.name}"


def _as_dict(finding: Finding) -> dict[str, object]:
    return {
        "file": finding.place.file,
        "cell": finding.place.cell or None,
        "line": finding.place.line,
        "severity": finding.severity,
        "kind": finding.kind,
        "name": finding.name,
        "problem": finding.problem,
        "fix": finding.fix,
    }


def _counted(count: int, noun: str) -> str:
    if count == 0:
        return f"no {noun}s"
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
