"""Decides whether a project is Python 2, and what is then left to say of each finding."""

import re
from collections.abc import Collection, Iterable, Sequence

from estimator_kit.scanning import python2
from estimator_kit.scanning.findings import BLOCKER, Finding
from estimator_kit.scanning.project import Project
from estimator_kit.scanning.python2 import converter, idioms
from estimator_kit.scanning.sources import ParsedFile

_SHEBANG = re.compile(r"#!.*python2")


def is_python2(project: Project, files: Sequence[ParsedFile], findings: Iterable[Finding]) -> bool:
    """Returns whether the code should run with `--python2`.

    A stray `xrange` in a project for Python 3 does not count, as the flag would change its `/`.
    """
    blocked = {x.place.file for x in findings if x.kind == python2.KIND and x.severity == BLOCKER}
    old = [x for x in files if str(x.path) in blocked or _SHEBANG.match(x.texts.get(0, ""))]
    new = [x for x in files if project.uses(x).is_python3 and not x.is_installed]
    return len(set(old) - set(new)) > len(new)


def applied(
    findings: Iterable[Finding], newer_files: Collection[str], is_given: bool, is_python2: bool
) -> list[Finding]:
    """Returns the findings with `--python2` as their fix, or without those that it has mended.

    The flag leaves `newer_files` as they are, which have syntax that only Python 3 takes.
    """
    kept = []
    for finding in findings:
        if finding.kind != python2.KIND:
            kept.append(finding)
        elif not is_python2 or finding.place.file in newer_files:
            if finding.severity == BLOCKER or finding.name in idioms.ALWAYS_NOTED:
                kept.append(finding)
        elif not converter.supplies(finding.name):
            kept.append(finding)
        elif not is_given:
            edit = f"{finding.fix[:1].lower()}{finding.fix[1:]}"
            kept.append(finding._replace(fix=f"Run it with {python2.FLAG}, or {edit}"))
    return kept
