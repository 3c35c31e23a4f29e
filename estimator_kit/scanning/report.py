"""Runs a scan, and writes its result as text or JSON."""

import collections
import dataclasses
import gc
import json
from collections.abc import Iterable, Iterator, Sequence

from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.scanning import baseline, commands, python2
from estimator_kit.scanning.findings import BLOCKER, NEEDS_TF1, NOTE, Finding, Place
from estimator_kit.scanning.survey import Request, Result, Script, Survey

FORMAT = 1
_MOST_SCRIPTS = 8
_MOST_LINES = 4
_UNSEEN = (
    "A scan cannot see names that are made at run time, most methods of values, data or results.\n"
    "`estimator-kit compare` checks the results."
)


@dataclasses.dataclass(frozen=True)
class Report:
    """The result of one run of `scan`: the findings, and how to set up and run the code."""

    result: Result
    findings: list[Finding]
    """Those that no baseline accepts."""
    accepted: Sequence[Finding] = ()
    stale: int = 0
    """How many of the baseline's entries no longer match a finding."""

    @property
    def tf1(self) -> bool:
        """Whether the code is to run with `--tf1`."""
        return self.result.release == written_for.TF1

    @property
    def is_ready(self) -> bool:
        """Whether no finding is a blocker."""
        return all(each.severity != BLOCKER for each in self.findings)

    @property
    def setup(self) -> list[str]:
        """The shell commands to run once, before the code."""
        return commands.setup(self.findings)

    @property
    def commands(self) -> list[str]:
        """The shell command that runs each script."""
        return [
            each.launch.command(_flags(each.release, each.needs_python2))
            for each in self.result.scripts
        ]

    def write_baseline(self, path: str) -> None:
        """Writes a baseline that accepts all that was found."""
        baseline.write(path, self.result.findings, self._code())

    def against_baseline(self, path: str) -> "Report":
        """Returns this report without the findings that a baseline accepts."""
        files = [str(each.path) for each in self.result.sources]
        return Report(self.result, *baseline.compare(path, self.findings, self._code(), files))

    def _code(self) -> dict[Place, str]:
        by_path = {str(each.path): each for each in self.result.sources}
        return {x.place: by_path[x.place.file].line_at(x.place) for x in self.result.findings}

    def _blockers_of(self, script: Script) -> int:
        """Returns how many blockers a script meets when it is run by its command."""
        return sum(
            (x.place, x.kind) in script.blockers
            for x in self.findings
            if x.severity == BLOCKER
            and x.kind != NEEDS_TF1
            and not (x.kind == python2.KIND and script.needs_python2)
        )

    def as_json(self) -> str:
        """Returns what `--json` prints."""
        result = self.result
        content = {
            "format": FORMAT,
            "ready": self.is_ready,
            "files": len(result.sources),
            "lines": sum(each.lines for each in result.sources),
            "tf1": self.tf1,
            "python2": result.python2,
            "written_for": result.release,
            "pin": result.pin and str(result.pin),
            "findings": [_as_dict(finding) for finding in self.findings],
            "accepted": [_as_dict(finding) for finding in self.accepted],
            "stale": self.stale,
            "setup": self.setup,
            "run": self.commands,
            "scripts": [
                {"file": script.file, "run": command, "blockers": self._blockers_of(script)}
                for script, command in zip(result.scripts, self.commands, strict=True)
            ],
        }
        return json.dumps(content, indent=2)

    def as_text(self) -> str:
        """Returns the findings in groups, their totals, and the commands to run next."""
        text = "\n\n".join([*self._groups(), "\n".join(self._outcome()), *self._instructions()])
        return text.encode(errors="backslashreplace").decode()

    def _outcome(self) -> Iterator[str]:
        counts = collections.Counter(each.severity for each in self.findings)
        totals = " and ".join(_counted(counts[each], each) for each in (BLOCKER, NOTE))
        yield f"{totals.capitalize()} in {_counted(len(self.result.sources), 'file')}."
        if self.accepted:
            yield f"The baseline accepts {_counted(len(self.accepted), 'other finding')}."
        if self.stale:
            gone = _counted(self.stale, "finding")
            yield f"The baseline lists {gone} that the code no longer has. Write it again."
        yield _UNSEEN

    def _groups(self) -> Iterator[str]:
        """Yields a paragraph for each problem. Blockers come last, where a terminal shows them."""
        groups: dict[tuple[str, ...], list[Finding]] = collections.defaultdict(list)
        if unreached := [each for each in self.findings if not each.is_reached]:
            title = f"{NOTE}: These would fail, but the program does not reach them."
            yield "\n  ".join([title, *_first_in_each_file(unreached)])
        for x in (each for each in self.findings if each.is_reached):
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
        pin, release = self.result.pin, self.result.release
        if pin:
            yield (
                f"The project asks for {pin}, so it seems written for {release}.\n"
                "If it ran on another release, name that one with --written-for."
            )
        if self.setup:
            yield "\n  ".join(["To set up:", *self.setup])
        notebooks = [each for each in self.result.sources if each.is_notebook]
        if not all(map(commands.own_installation, notebooks)):
            arguments = f'written_for="{release}"' if release else ""
            if self.tf1:
                arguments = "tf1=True"
            if arguments and requirement.is_numpy_2_accepted():
                arguments += ", numpy2=True"
            call = f"estimator_kit.install({arguments})"
            yield f"To start a notebook:\n  import estimator_kit; {call}"
        if self.result.scripts or not notebooks:
            yield "\n  ".join(["To run:", *self._lines_to_run()])

    def _lines_to_run(self) -> Iterator[str]:
        scripts = self.result.scripts
        if not scripts:
            yield commands.Launch(["SCRIPT"], []).command(
                _flags(self.result.release, self.result.python2)
            )
        for script, command in zip(scripts[:_MOST_SCRIPTS], self.commands, strict=False):
            count = self._blockers_of(script) if len(scripts) > 1 else 0
            yield f"{command}  # {_counted(count, BLOCKER)}" if count else command
        if len(scripts) > _MOST_SCRIPTS:
            yield f"# and {len(scripts) - _MOST_SCRIPTS} more scripts"


def scan(
    paths: Sequence[str], release: str | None, *, module: str = "", python2: bool = False
) -> Report:
    """Scans files and folders, and judges the code as `run --written-for=release` would run it.

    A file or `module` is an entry point. Without a release, it proposes the one that the code and
    its requirements suggest.
    """
    gc.disable()  # Syntax trees have no cycles, and searching them takes longer than the scan.
    try:
        survey = Survey(Request(paths, release, module, python2))
        result = survey.result(survey.ask())
    finally:
        gc.enable()
    return Report(result, result.findings)


def _flags(release: str | None, needs_python2: bool) -> list[str]:
    """Returns the flags for `run`."""
    words = []
    if release:
        words.append("--tf1" if release == written_for.TF1 else f"--written-for={release}")
    if needs_python2:
        words.append(python2.FLAG)
    if requirement.is_numpy_2_accepted():
        words.append(requirement.FLAG)
    return words


def _requires_tf1(finding: Finding) -> bool:
    return finding.kind == NEEDS_TF1 and finding.severity == BLOCKER


def _by_file(findings: list[Finding]) -> Iterable[list[Finding]]:
    by_file = collections.defaultdict(list)
    for finding in findings:
        by_file[finding.place.file].append(finding)
    return by_file.values()


def _first_in_each_file(findings: list[Finding]) -> Iterator[str]:
    for first, *others in _by_file(findings):
        more = f", and {len(others):,} more in this file" if others else ""
        yield f"{first.place}: {first.name or first.kind}{more}"


def _places(findings: list[Finding]) -> Iterator[str]:
    """Yields the places of one problem. Those that a flag mends are many, so it shows a few."""
    if _requires_tf1(findings[0]):
        yield from _first_in_each_file(findings)
        return
    for in_file in _by_file(findings):
        places = list(dict.fromkeys(each.place for each in in_file))
        shown = places[:_MOST_LINES] if python2.FLAG in in_file[0].fix else places
        yield from map(str, shown)
        if len(shown) < len(places):
            yield f"and {len(places) - len(shown):,} more in this file"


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
        "reached": finding.is_reached,
    }


def _counted(count: int, noun: str) -> str:
    if count == 0:
        return f"no {noun}s"
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
