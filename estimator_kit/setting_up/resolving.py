"""Chooses a release of each package: ours where it is held or tested, and else the project's.

It starts from the bare names, and then adds the project's pins for as long as uv finds a solution.
"""

import dataclasses
from collections.abc import Iterable, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from estimator_kit.compat import versions
from estimator_kit.contract.errors import UsageError
from estimator_kit.setting_up import known, own_copy, packing
from estimator_kit.setting_up.declarations.found import LeftOut
from estimator_kit.setting_up.needs import Need
from estimator_kit.setting_up.solver import WHEELS_ONLY, Question, Solver, most_that_work
from estimator_kit.setting_up.uv import Package, Refused, Uv


@dataclasses.dataclass
class Resolution:
    """The releases to install, and what has become of each need."""

    packages: dict[str, Package]
    held: list[str]
    needs: list[Need]
    """Those that are met. Each one's note tells how it was changed."""
    left_out: list[LeftOut]


class Resolver:
    """Resolves needs beside our TensorFlow. The constructor finds out what that is to be."""

    def __init__(self, uv: Uv, kit: own_copy.OwnCopy, own_packages: Iterable[str]) -> None:
        self._solver, self._build = Solver(uv), kit.build
        self._stand_ins = self._write_stand_ins(uv, own_packages)
        self._of_the_kit = {each.name: each.specifier for each in kit.requirements}
        self._kit_lines = [str(each) for each in kit.requirements]
        exact = [f"{name}=={release}" for name, release in kit.held.items()]
        try:
            alone = uv.resolve([*self._kit_lines, *exact], overrides=self._stand_ins.values())
        except Refused as error:
            raise _lack_of_our_packages(error) from None
        self._held = {x: alone[x].version for x in (kit.build, *known.HELD) if x in alone}
        self._oldest = dict(known.OLDEST)
        if Version(self._held["numpy"]).major >= 2:
            self._oldest |= known.OLDEST_FOR_NUMPY_2
        minor = versions.dotted(versions.minor(self._held[kit.build]))
        probability = known.PROBABILITY.get(minor, known.NEWEST_PROBABILITY)
        self._tested = {
            name: release.format(tensorflow=minor, probability=probability)
            for name, release in known.TESTED.items()
        }
        self._overrides: dict[str, str] = {}

    def resolve(self, needs: Iterable[Need], locked: Sequence[str] = ()) -> Resolution:
        """Meets as many needs as can be met. It prefers the `locked` releases of an earlier run."""
        self._overrides = {name: f"{name}=={release}" for name, release in self._held.items()}
        self._overrides |= {name: name + release for name, release in self._tested.items()}
        self._overrides |= {Requirement(line).name: line for line in known.UNBOUND}
        self._overrides |= self._stand_ins
        met, left_out = self._sorted_out([self._with_our_release(each) for each in needs])
        question = self._with_pins(self._question(each.line() for each in met), met)
        question = self._with_most_of(locked, question)
        try:
            packages = self._solver.solve(question)
        except Refused as error:  # Whatever of the project's could cause it has been left out.
            raise _lack_of_our_packages(error) from None
        for each in met:
            if each.name not in packages:  # Its tested release has a marker.
                left_out.append(LeftOut(each.asked, each.place, "it is not made for this Python"))
        met = [self._explained(x, packages[x.name]) for x in met if x.name in packages]
        stand_ins = self._stand_ins.items() & self._overrides.items()
        real = {name: x for name, x in packages.items() if name not in dict(stand_ins)}
        return Resolution(real, list(self._held), met, left_out)

    def _write_stand_ins(self, uv: Uv, own_packages: Iterable[str]) -> dict[str, str]:
        """Returns an override for each package that no other package may bring along.

        It is an empty wheel, which requires the package that takes its place, if there is one.
        """
        replaced = {**known.REPLACED, "tensorflow": "tensorflow"}
        instead = {x: [self._build if y == "tensorflow" else y] for x, y in replaced.items()}
        instead |= {name: [] for name in (own_copy.NAME, *known.NEEDLESS, *own_packages)}
        folder = uv.work / "stand-ins"
        return {
            name: f"{name} @ {packing.write_wheel(folder, name, '0', others).as_uri()}"
            for name, others in instead.items()
            if name not in (self._build, *known.HELD)
        }

    def _with_our_release(self, need: Need) -> Need:
        """Returns a need without its own versions if the package is held or tested."""
        name = self._build if need.name == "tensorflow" else need.name
        is_specific = bool(need.versions or need.url or name in self._stand_ins)
        is_chosen_by_user = need.is_from_user and is_specific
        if name in self._held:
            extras = need.extras if need.is_from_user else ()
            note = "estimator-kit holds it"
            if name == "keras" and not _reaches(need.versions, "2.4"):
                note += ", and gives the code its own Keras from install-contrib"
            need = Need(name, need.asked, need.place, extras=extras, note=note)
            self._overrides[name] = need.line(f"=={self._held[name]}")
        elif is_chosen_by_user or self._pins_the_tested_series(need):
            self._overrides[name] = need.line(need.versions)
        elif name in self._tested:
            need = Need(name, need.asked, need.place, extras=need.extras, note="the tested release")
            self._overrides[name] = need.line(self._tested[name])
        return need

    def _pins_the_tested_series(self, need: Need) -> bool:
        """Returns whether a project pins another patch of a tested release, which can install.

        Such a pin is kept, as these libraries changed their arguments between patches.
        """
        tested = SpecifierSet(self._tested.get(need.name, "").partition(";")[0])
        if [each.operator for each in (*need.versions, *tested)] != ["==", "=="] or not tested:
            return False
        is_of_the_series = versions.minor(_floor(need.versions)) == versions.minor(_floor(tested))
        return is_of_the_series and not self._fault_of_pin(need)

    def _question(self, lines: Iterable[str], uncapped: Sequence[str] = ()) -> Question:
        """Returns the question for some requirements. `uncapped` are further overrides."""
        floors = [
            f"{x}>={oldest}" for x, oldest in self._oldest.items() if x not in self._overrides
        ]
        return Question([*self._kit_lines, *lines], [*self._overrides.values(), *uncapped], floors)

    def _sorted_out(self, needs: list[Need]) -> tuple[list[Need], list[LeftOut]]:
        """Returns the needs that can be met together in any release, and then the others."""
        failures = {x: self._solver.failure_to_fetch(x.line()) for x in needs if x.url}
        lines = [each.line() for each in needs if not failures.get(each)]
        lines = most_that_work(lines, lambda some: self._solver.failure(self._question(some)))
        left_out = []
        for need in needs:
            if need.line() in lines:
                continue
            failure = failures.get(need) or self._failure_past_caps([*lines, need.line()])
            if failure is None:
                lines.append(need.line())
            elif need.is_from_user:
                raise UsageError(f"--with={need.asked} cannot be installed:\n{failure}")
            else:
                left_out.append(LeftOut(need.asked, need.place, failure.gist))
        return [each for each in needs if each.line() in lines], left_out

    def _failure_past_caps(self, lines: list[str]) -> Refused | None:
        """Returns why requirements fail even if libraries may not ask for too old a release.

        If that lets them work, it overrides the fewest of those caps for good.
        """
        ranges = {name: f"{name}>={oldest}" for name, oldest in self._oldest.items()}
        ranges |= {name: f"{name}{limits}" for name, limits in self._of_the_kit.items()}
        every = [line for name, line in ranges.items() if name not in self._overrides]

        def failure_with_caps(capped: Sequence[str]) -> Refused | None:
            uncapped = [each for each in every if each not in capped]
            return self._solver.failure(self._question(lines, uncapped))

        if failure := failure_with_caps([]):
            return failure
        capped = most_that_work(every, failure_with_caps)
        self._overrides |= {Requirement(x).name: x for x in every if x not in capped}
        return None

    def _with_pins(self, question: Question, needs: list[Need]) -> Question:
        """Adds the project's pins that can be kept, and the nearest release for the others.

        Where they conflict, a package that has failed goes first, and then those that are imported.
        """
        if failed := [each.name for each in needs if each.has_failed]:
            newest = self._solver.solve(question)
            question = question.limited_by([newest[name].line for name in failed])
        pinned = [each for each in needs if each.versions and not (each.url or each.is_from_user)]
        preferred = [name + limit for name, limit in known.PREFERRED.items()]
        for is_imported in (True, False):
            group = [each for each in pinned if each.is_imported == is_imported]
            pins = [f"{x.name}{x.versions}" for x in group if not self._fault_of_pin(x)]
            question = self._with_most_of(pins, question)
            lost = [x for x in group if f"{x.name}{x.versions}" not in question.constraints]
            question = self._with_most_of(list(filter(None, map(self._nearest, lost))), question)
        return self._with_most_of(preferred, question)

    def _with_most_of(self, limits: Sequence[str], question: Question) -> Question:
        kept = most_that_work(limits, lambda some: self._solver.failure(question.limited_by(some)))
        return question.limited_by(kept)

    def _fault_of_pin(self, need: Need) -> str | None:
        """Returns why a pin is of no use even without the project's other packages, or None."""
        oldest = self._oldest.get(need.name)
        if oldest and not _reaches(need.versions, oldest):
            neighbour = "this Python or TensorFlow" if need.name in known.OLDEST else "NumPy 2"
            return f"before {oldest}, it fails with {neighbour}"
        ours = self._of_the_kit.get(need.name)
        if ours and not _reaches(need.versions, _floor(ours)):
            return f"estimator-kit needs {need.name}{ours}"
        line = f"{need.name}{need.versions}"
        if self._solver.release(line, WHEELS_ONLY):
            return None
        if self._solver.is_compiled(need.name):
            return "it has no wheel for this Python"
        return None if self._solver.can_build(line) else "it is not in the index, or does not build"

    def _nearest(self, need: Need) -> str | None:
        """Returns a requirement for the first series of releases after a pin that has a wheel."""
        after = SpecifierSet(f">={_floor(need.versions)},>={self._oldest.get(need.name, 0)}")
        line = f"{need.name}{after & self._of_the_kit.get(need.name, '')}"
        found = self._solver.release(line, WHEELS_ONLY, "--resolution=lowest-direct")
        if found is None:
            return None
        version = Version(found.version)
        return f"{need.name}=={version.epoch}!{version.major}.{version.minor}.*"

    def _explained(self, need: Need, package: Package) -> Need:
        """Returns a need with a note if its release is not one that the project allows."""
        if need.url or need.versions.contains(package.version, prereleases=True):
            return need
        note = self._fault_of_pin(need) or "it conflicts with what another package needs"
        return dataclasses.replace(need, note=note)


def _lack_of_our_packages(error: Refused) -> UsageError:
    return UsageError(
        f"uv cannot get the packages that estimator-kit itself needs:\n{error}\n"
        "Name an index that has them in UV_DEFAULT_INDEX."
    )


def _floor(limits: SpecifierSet) -> str:
    """Returns the version at which limits begin, or at which they end if they have no beginning."""
    for operators in (("==", ">=", ">", "~="), ("<", "<=")):
        named = [Version(x.version.removesuffix(".*")) for x in limits if x.operator in operators]
        if named:
            return max(named).public
    return "0"


def _reaches(limits: SpecifierSet, oldest: str) -> bool:
    """Returns whether limits admit `oldest` or a later version."""
    return limits.contains(oldest) or Version(_floor(limits)) > Version(oldest)
