"""Asks uv for releases that fit together and can really be installed on this machine."""

import dataclasses
import functools
import re
from collections.abc import Callable, Sequence

from estimator_kit.contract.errors import Unavailable
from estimator_kit.setting_up.uv import Package, Refused, Uv

WHEELS_ONLY = "--only-binary=:all:"


@dataclasses.dataclass(frozen=True)
class Question:
    """What uv is to resolve. Each item is a line of a requirements file."""

    requirements: Sequence[str]
    overrides: Sequence[str] = ()
    """These take the place of whatever any package asks for."""
    constraints: Sequence[str] = ()
    """These limit a package's versions, if something else needs it."""

    def limited_by(self, more: Sequence[str]) -> "Question":
        """Returns this question with further constraints."""
        return dataclasses.replace(self, constraints=[*self.constraints, *more])


class Solver:
    """Answers questions, and remembers which sources build."""

    def __init__(self, uv: Uv) -> None:
        self._uv = uv
        self._compiled: set[str] = set()
        self.can_build = functools.cache(uv.can_build)
        self.release = functools.cache(self._release)

    def solve(self, question: Question, is_trial: bool = False) -> dict[str, Package]:
        """Returns releases that can all be installed, or raises Refused.

        uv takes a source that does not build for a solution, or stops at it. So this asks again,
        with only the wheels of such a package.
        """
        wheels_only = set(self._compiled)
        while True:
            try:
                packages = self._uv.resolve(
                    question.requirements,
                    *(f"--only-binary={name}" for name in sorted(wheels_only)),
                    overrides=question.overrides,
                    constraints=question.constraints,
                    is_trial=is_trial,
                )
            except Refused as error:
                if error.unbuilt is None or error.unbuilt in wheels_only:
                    raise
                self.is_compiled(error.unbuilt)
                wheels_only.add(error.unbuilt)
                continue
            unfit = [each for each in packages.values() if not self._installs(each)]
            if not unfit:
                return packages
            for each in unfit:
                if each.url or each.name in wheels_only or not self.release(each.name, WHEELS_ONLY):
                    raise Refused(f"{each.line} has no wheel, and does not build here")
                wheels_only.add(each.name)

    def failure(self, question: Question) -> Refused | None:
        """Returns why a question has no answer, or None if it has one."""
        try:
            self.solve(question, is_trial=True)
        except Refused as error:
            return error
        return None

    def is_compiled(self, name: str) -> bool:
        """Returns whether a package is in C or C++, whose old sources are not worth building."""
        newest = self.release(name, WHEELS_ONLY)
        if newest is not None and newest.is_compiled:
            self._compiled.add(name)
        return name in self._compiled

    def failure_to_fetch(self, line: str) -> Refused | None:
        """Returns why a requirement with a URL cannot be had, or None if it can."""
        try:
            self._uv.resolve([line], "--no-deps")
        except Refused as error:
            return error
        except Unavailable as error:  # It is only this host that is away.
            return Refused(str(error.__cause__))
        return None

    def _installs(self, package: Package) -> bool:
        if package.wheels or package.url.endswith(".whl"):
            return True
        if not package.url and self.is_compiled(package.name):
            return False
        return self.can_build(package.line)

    def _release(self, line: str, *flags: str) -> Package | None:
        """Returns the release that uv takes for one requirement, whatever that release needs."""
        try:
            (package,) = self._uv.resolve([line], "--no-deps", *flags).values()
        except Refused:
            return None
        return package


def most_that_work(
    lines: Sequence[str], failure_of: Callable[[list[str]], Refused | None]
) -> list[str]:
    """Returns as many of the requirements as work together.

    A group that fails is split into those that uv's message names and the others, or else halved.
    """
    kept: list[str] = []
    groups = [list(lines)] if lines else []
    while groups:
        group = groups.pop()
        failure = failure_of([*kept, *group])
        if failure is None:
            kept += group
        elif len(group) > 1:
            named = set(re.findall(r"[\w.-]+", str(failure)))
            suspects = [each for each in group if re.split(r"[^\w.-]", each)[0] in named]
            if len(suspects) in (0, len(group)):
                suspects = group[len(group) // 2 :]
            groups += [suspects, [each for each in group if each not in suspects]]
    return kept
