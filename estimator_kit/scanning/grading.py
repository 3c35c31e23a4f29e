"""Decides which findings are blockers, by how sure their lines are to run."""

from collections.abc import Iterator

from estimator_kit.scanning import python2
from estimator_kit.scanning.findings import BLOCKER, NOT_INSTALLED, NOTE, VERSION_TEST, Finding
from estimator_kit.scanning.flow import reaching
from estimator_kit.scanning.flow.reaching import Reached
from estimator_kit.scanning.names import TOP_LEVEL, Reach
from estimator_kit.scanning.probe import Answers
from estimator_kit.scanning.project import Project
from estimator_kit.scanning.rules import Judge, Suspect
from estimator_kit.scanning.sources import ParsedFile

# A program often has an option that needs a further package, or a later release.
_ONLY_IF_CERTAIN = (NOT_INSTALLED, VERSION_TEST)


class Grader:
    """Judges a project as one release of TensorFlow would run it.

    Making one has the project's tests evaluated anew, so an earlier one is no longer of use.
    """

    def __init__(
        self, project: Project, answers: tuple[Answers, Answers], tf1: bool, is_strict: bool = True
    ) -> None:
        """Unless `is_strict`, a name of 2.x passes even with `tf1`, as in a folder with both."""
        project.assume(answers[1] if tf1 else answers[0])
        self.graph = reaching.Graph(project)
        self._judge = Judge(project, answers, tf1 and is_strict)
        self._suspects: dict[ParsedFile, list[Suspect]] = {}

    def findings(self, reached: Reached) -> list[Finding]:
        """Returns the findings in the files that are loaded, in the order of their places."""
        return sorted({x for source in loaded(reached) for x in self._in_file(source, reached)})

    def _in_file(self, source: ParsedFile, reached: Reached) -> Iterator[Finding]:
        if source not in self._suspects:
            self._suspects[source] = list(self._judge.suspects(source))
        for finding, use in self._suspects[source]:
            reach = min(use.reach, reached.get((source, use.part), Reach.NEVER))
            if source.is_installed:
                if finding.severity == BLOCKER and reach == Reach.CERTAIN and not use.is_caught:
                    yield finding
            elif reach == Reach.NEVER:
                if finding.severity == BLOCKER and finding.kind not in _ONLY_IF_CERTAIN:
                    note = _as_note(finding, "The program does not reach this code.")
                    yield note._replace(fix="", is_reached=False)
            elif use.is_caught or reach == Reach.GUARDED:
                if finding.kind not in (python2.KIND, VERSION_TEST):  # Or else it is for both.
                    yield _as_note(finding, "The code seems prepared.")
            elif finding.kind in _ONLY_IF_CERTAIN and reach != Reach.CERTAIN:
                yield finding._replace(severity=NOTE)
            else:
                yield finding


def loaded(reached: Reached) -> list[ParsedFile]:
    """Returns the files that may be imported or run."""
    return [source for source, part in reached if part == TOP_LEVEL]


def _as_note(finding: Finding, reason: str) -> Finding:
    if finding.severity == NOTE:
        return finding
    return finding._replace(severity=NOTE, problem=f"{finding.problem} {reason}", commands=())
