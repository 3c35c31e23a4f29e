"""A scan's outcome, as text and as JSON."""

import collections
import dataclasses
import gc
import json
import shlex
from collections.abc import Iterator, Sequence

from estimator_kit.scanning import sources
from estimator_kit.scanning.findings import BLOCKER, INSTALL_EXTRA, NOTE, Finding
from estimator_kit.scanning.project import Project
from estimator_kit.scanning.rules import NEEDS_TF1, Judge

FORMAT = 1
_MOST_SCRIPTS = 8
_UNSEEN = (
    "A scan cannot see names that are made at run time, methods of values, data or results.\n"
    "`estimator-kit compare` checks the results."
)


@dataclasses.dataclass(frozen=True)
class Report:
    findings: list[Finding]
    files: int
    lines: int
    tf1: bool
    """Whether it is to run with `--tf1`."""
    setup: list[str]
    scripts: list[str]
    has_notebooks: bool

    @property
    def is_ready(self) -> bool:
        return all(each.severity != BLOCKER for each in self.findings)

    @property
    def commands(self) -> list[str]:
        start = ["estimator-kit", "run", *["--tf1"] * self.tf1]
        return [shlex.join([*start, f"./{x}" if x[0] == "-" else x]) for x in self.scripts]

    def as_json(self) -> str:
        findings = [
            {"file": x.place.file, "cell": x.place.cell or None, "line": x.place.line}
            | {key: getattr(x, key) for key in ("severity", "kind", "name", "problem", "fix")}
            for x in self.findings
        ]
        content: dict[str, object] = {"format": FORMAT, "ready": self.is_ready, "files": self.files}
        content |= {"lines": self.lines, "tf1": self.tf1, "findings": findings}
        return json.dumps(content | {"setup": self.setup, "run": self.commands}, indent=2)

    def as_text(self) -> str:
        counts = collections.Counter(each.severity for each in self.findings)
        totals = " and ".join(_counted(counts[each], each) for each in (BLOCKER, NOTE))
        outcome = f"{totals.capitalize()} in {_counted(self.files, 'file')}.\n{_UNSEEN}"
        text = "\n\n".join([*self._described(), outcome, *self._instructions()])
        return text.encode(errors="backslashreplace").decode()

    def _described(self) -> Iterator[str]:
        """Blockers come last, where a terminal shows them."""
        groups: dict[tuple[str, ...], list[Finding]] = collections.defaultdict(list)
        for x in self.findings:
            is_of_1x = x.kind == NEEDS_TF1 and x.severity == BLOCKER
            problem = "These names are TensorFlow 1.x's." if is_of_1x else x.problem
            groups[x.severity, x.kind, problem, x.fix].append(x)
        for (severity, kind, problem, fix), alike in sorted(
            groups.items(), key=lambda x: x[0][0] == BLOCKER
        ):
            lines = [f"{severity} [{kind}]: {problem}", *[f"  Fix: {fix}"] * bool(fix)]
            by_file = collections.defaultdict(list)
            for each in alike:
                by_file[each.place.file].append(each)
            for first, *others in by_file.values():
                if kind == NEEDS_TF1 and severity == BLOCKER:
                    more = f", and {len(others):,} more in this file" * bool(others)
                    lines.append(f"  {first.place}: {first.name}{more}")
                else:
                    lines += [
                        f"  {place}" for place in dict.fromkeys(x.place for x in (first, *others))
                    ]
            yield "\n".join(lines)

    def _instructions(self) -> Iterator[str]:
        if self.setup:
            yield "\n  ".join(["To set up:", *self.setup])
        if self.has_notebooks:
            call = f"estimator_kit.install({'tf1=True' * self.tf1})"
            yield f"To start a notebook:\n  import estimator_kit; {call}"
        if self.scripts or not self.has_notebooks:
            shown = self.commands[:_MOST_SCRIPTS] or [
                f"estimator-kit run{' --tf1' * self.tf1} SCRIPT"
            ]
            more = [f"# and {len(self.scripts) - len(shown)} more scripts"]
            yield "\n  ".join(["To run:", *shown, *more * (len(self.scripts) > len(shown))])


def scan(paths: Sequence[str], tf1: bool) -> Report:
    gc.disable()  # Syntax trees have no cycles, and searching them takes longer than the scan.
    try:
        return _scan(paths, tf1)
    finally:
        gc.enable()


def _scan(paths: Sequence[str], tf1: bool) -> Report:
    project = Project([sources.read(path) for path in sources.find(paths)])
    judge = Judge(project, tf1)
    found = sorted({x for source in project.sources for x in judge.findings(source)})
    tf1 |= any(each.kind == NEEDS_TF1 and each.severity == BLOCKER for each in found)
    setup = dict.fromkeys([*[INSTALL_EXTRA] * tf1, *(x for each in found for x in each.commands)])
    files = [each for each in project.sources if not each.is_notebook]
    scripts = [x for x in files if project.uses(x).is_script or len(project.sources) == 1]
    scripts.sort(key=lambda x: ("test" in x.path.name, not judge.uses_tensorflow(x)))
    return Report(
        findings=[each for each in found if each.severity],
        files=len(project.sources),
        lines=sum(each.lines for each in project.sources),
        tf1=tf1,
        setup=sorted(setup, key=INSTALL_EXTRA.__ne__),
        scripts=[str(each.path) for each in scripts if each.path.name != "setup.py"],
        has_notebooks=len(files) < len(project.sources),
    )


def _counted(count: int, noun: str) -> str:
    return f"{f'{count:,}' if count else 'no'} {noun}{'s' * (count != 1)}"
