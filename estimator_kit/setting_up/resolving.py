"""Chooses a release of each package: ours where it is held or tested, and else the project's.

It starts from the bare names, and then adds the project's pins for as long as uv finds a solution.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from estimator_kit.compat import versions
from estimator_kit.contract.errors import Unavailable, UsageError
from estimator_kit.setting_up import known, own_copy, packing
from estimator_kit.setting_up.declarations.found import LeftOut
from estimator_kit.setting_up.needs import Need
from estimator_kit.setting_up.uv import Package, Refused, Uv

_WHEELS_ONLY = "--only-binary=:all:"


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
        self._uv, self._build = uv, kit.build
        self._wheels_only: set[str] = set()
        self._can_build = functools.cache(uv.can_build)
        self._stand_ins = self._write_stand_ins(own_packages)
        self._of_the_kit = [str(each) for each in kit.requirements]
        self._limits = {each.name: each.specifier for each in kit.requirements}
        exact = [f"{name}=={release}" for name, release in kit.held.items()]
        try:
            alone = uv.resolve([*self._of_the_kit, *exact], overrides=self._stand_ins.values())
        except Refused as error:
            raise UsageError(
                f"uv cannot get the packages that estimator-kit itself needs:\n{error}\n"
                "Name an index that has them in UV_DEFAULT_INDEX."
            ) from None
        self._held = {x: alone[x].version for x in (kit.build, *known.HELD) if x in alone}
        self._oldest = dict(known.OLDEST)
        if Version(self._held["numpy"]).major >= 2:
            self._oldest |= known.OLDEST_FOR_NUMPY_2
        minor = versions.dotted(versions.minor(self._held[kit.build]))
        probability = known.PROBABILITY.get(minor, known.NEWEST_PROBABILITY)
        self._tested = {
            name: release.format(tensorflow=minor, probability=probability)
            for name, release in known.TESTED.items()
            if name not in self._stand_ins
        }
        self._overrides: dict[str, str] = {}

    def resolve(self, needs: Iterable[Need], locked: Sequence[str] = ()) -> Resolution:
        """Meets as many needs as can be met. It prefers the `locked` releases of an earlier run."""
        self._overrides = {name: f"{name}=={release}" for name, release in self._held.items()}
        self._overrides |= {name: name + release for name, release in self._tested.items()}
        self._overrides |= self._stand_ins
        left_out: list[LeftOut] = []
        by_line = {x.line(): x for x in (self._with_our_release(each) for each in needs)}
        lines = self._resolvable(by_line, left_out)
        met = [by_line[line] for line in lines]
        limits = self._limits_that_fit(lines, met)
        limits += _most_that_work(locked, lambda more: self._works(lines, [*limits, *more]))
        packages = self._solve(lines, limits)
        met = [self._explained(x, packages[x.name]) for x in met if x.name in packages]
        left_out += [
            LeftOut(each.asked, each.place, "it has no release for this Python")
            for each in map(by_line.__getitem__, lines)
            if each.name not in packages
        ]
        real = {name: each for name, each in packages.items() if name not in self._stand_ins}
        return Resolution(real, list(self._held), met, left_out)

    def _write_stand_ins(self, own_packages: Iterable[str]) -> dict[str, str]:
        """Returns an override for each package that no other package may bring along.

        It is an empty wheel, which requires the package that takes its place, if there is one.
        """
        replaced = {**known.REPLACED, "tensorflow": "tensorflow"}
        instead = {x: [self._build if y == "tensorflow" else y] for x, y in replaced.items()}
        instead |= {name: [] for name in (own_copy.NAME, *known.NEEDLESS, *own_packages)}
        folder = self._uv.work / "stand-ins"
        return {
            name: f"{name} @ {packing.write_wheel(folder, name, '0', others).as_uri()}"
            for name, others in instead.items()
            if name not in (self._build, *known.HELD)
        }

    def _with_our_release(self, need: Need) -> Need:
        """Returns a need without its own versions if the package is held or tested."""
        name = self._build if need.name == "tensorflow" else need.name
        if need.is_from_user and (need.versions or need.url or name in self._stand_ins):
            self._overrides[name] = need.line(need.versions)
            return need
        if name in self._held:
            ours = Need(name, need.asked, need.place, note="estimator-kit holds it")
        elif name in self._tested:
            ours = Need(name, need.asked, need.place, extras=need.extras, note="the tested release")
            self._overrides[name] = ours.line(self._tested[name])
        else:
            return need
        return ours

    def _resolvable(self, by_line: Mapping[str, Need], left_out: list[LeftOut]) -> list[str]:
        """Returns the lines that can be had together in any release, and lists the others."""
        lines = _most_that_work(list(by_line), self._works)
        for line, need in by_line.items():
            if line in lines:
                continue
            error = self._failure([*lines, line])
            if error and not self._works_past_caps([*lines, line]):
                if need.is_from_user:
                    raise UsageError(f"--with={need.asked} cannot be installed:\n{error}")
                left_out.append(LeftOut(need.asked, need.place, f"uv says: {error.gist}"))
            else:
                lines.append(line)
        return lines

    def _works_past_caps(self, lines: list[str]) -> bool:
        """Overrides the fewest caps by which a library asks for a release that is too old."""
        before = self._overrides
        ranges = {name: f"{name}>={oldest}" for name, oldest in self._oldest.items()}
        ranges |= {name: f"{name}{limits}" for name, limits in self._limits.items()}

        def works_without(names: Sequence[str]) -> bool:
            self._overrides = {x: line for x, line in ranges.items() if x not in names} | before
            return self._works(lines)

        if works_without([]):
            return works_without(_most_that_work(list(ranges), works_without))
        self._overrides = before
        return False

    def _limits_that_fit(self, lines: list[str], needs: list[Need]) -> list[str]:
        """Returns the project's pins that can be kept, and the nearest release for the others."""
        pinned = [each for each in needs if each.versions and not (each.url or each.is_from_user)]
        pins = {f"{x.name}{x.versions}": x for x in pinned if not self._fault_of_pin(x)}
        kept = _most_that_work(list(pins), lambda some: self._works(lines, some))
        lost = [each for each in pinned if f"{each.name}{each.versions}" not in kept]
        wishes = [line for line in map(self._nearest, lost) if line]
        wishes += [name + limit for name, limit in known.PREFERRED.items()]
        for name in {Requirement(each).name for each in kept} & self._overrides.keys():
            self._overrides[name] = next(x for x in kept if Requirement(x).name == name)
        return kept + _most_that_work(wishes, lambda some: self._works(lines, [*kept, *some]))

    def _fault_of_pin(self, need: Need) -> str | None:
        """Returns why a pin is of no use even without the project's other packages, or None."""
        oldest = self._oldest.get(need.name)
        if oldest and not _reaches(need.versions, oldest):
            is_for_numpy = need.name in known.OLDEST_FOR_NUMPY_2
            return f"before {oldest}, it fails with {'NumPy 2' if is_for_numpy else 'this Python or TensorFlow'}"
        line = f"{need.name}{need.versions}"
        if self._release(line, _WHEELS_ONLY):
            return None
        if need.name in self._limits and not _reaches(
            need.versions, _floor(self._limits[need.name])
        ):
            return f"estimator-kit needs {need.name}{self._limits[need.name]}"
        if self._is_compiled(need.name):
            return "it has no wheel for this Python"
        return None if self._can_build(line) else "it is not in the index, or does not build"

    def _nearest(self, need: Need) -> str | None:
        """Returns a requirement for the first series of releases after a pin that has a wheel."""
        after = f"{need.name}>={_floor(need.versions)}"
        found = self._release(after, _WHEELS_ONLY, "--resolution=lowest-direct")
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

    def _works(self, lines: Sequence[str], limits: Sequence[str] = ()) -> bool:
        return self._failure(lines, limits) is None

    def _failure(self, lines: Sequence[str], limits: Sequence[str] = ()) -> Refused | None:
        try:
            self._solve(lines, limits)
        except Refused as error:
            return error
        except Unavailable as error:
            from_index = [each for each in lines if " @ " not in each]
            if len(from_index) == len(lines):
                raise
            self._failure(from_index, limits)  # This raises if it is the index that is away.
            return Refused(str(error).partition("\n")[2].rpartition("\n")[0])
        return None

    def _solve(self, lines: Sequence[str], limits: Sequence[str]) -> dict[str, Package]:
        """Returns releases that can all be installed, or raises Refused.

        uv takes a source that does not build for a solution, or stops at it. So this asks again,
        with only the wheels of such a package.
        """
        wheels_only: set[str] = set(self._wheels_only)
        while True:
            try:
                packages = self._uv.resolve(
                    [*self._of_the_kit, *lines],
                    *(f"--only-binary={name}" for name in sorted(wheels_only)),
                    overrides=self._overrides.values(),
                    constraints=[*self._floors(), *limits],
                )
            except Refused as error:
                if error.unbuilt is None or error.unbuilt in wheels_only:
                    raise
                wheels_only.add(error.unbuilt)
                continue
            sources = [
                x for x in packages.values() if not x.wheels and x.name not in self._stand_ins
            ]
            unfit = [each for each in sources if not self._installs_from_source(each)]
            if not unfit:
                return packages
            for each in unfit:
                if each.url or each.name in wheels_only:
                    raise Refused(f"{each.line} does not build")
                wheels_only.add(each.name)

    def _installs_from_source(self, package: Package) -> bool:
        """Tries to build a release, unless it is C or C++ that was written for another Python."""
        if not package.url and self._is_compiled(package.name):
            self._wheels_only.add(package.name)
            return False
        return self._can_build(package.line)

    def _is_compiled(self, name: str) -> bool:
        newest = self._release(name, _WHEELS_ONLY)
        return newest is not None and newest.is_compiled

    def _release(self, line: str, *flags: str) -> Package | None:
        """Returns the release that uv takes for one requirement, whatever that release needs."""
        limits = [*self._of_the_kit, *self._floors()]
        try:
            (package,) = self._uv.resolve([line], "--no-deps", *flags, constraints=limits).values()
        except Refused:
            return None
        return package

    def _floors(self) -> list[str]:
        return [f"{x}>={oldest}" for x, oldest in self._oldest.items() if x not in self._overrides]


def _most_that_work(items: Sequence[str], works: Callable[[list[str]], bool]) -> list[str]:
    """Returns the items that work together, preferring earlier ones. It halves a group that fails."""
    kept: list[str] = []
    groups = [list(items)] if items else []
    while groups:
        group = groups.pop()
        if works([*kept, *group]):
            kept += group
        elif len(group) > 1:
            middle = len(group) // 2
            groups += [group[middle:], group[:middle]]
    return kept


def _named_versions(limits: SpecifierSet, operators: Sequence[str]) -> list[Version]:
    return [Version(x.version.removesuffix(".*")) for x in limits if x.operator in operators]


def _floor(limits: SpecifierSet) -> str:
    """Returns the version at which limits begin, or at which they end if they have no beginning."""
    named = _named_versions(limits, ("==", ">=", ">", "~=")) or _named_versions(limits, ("<", "<="))
    return max(named, default=Version("0")).public


def _reaches(limits: SpecifierSet, oldest: str) -> bool:
    """Returns whether limits admit `oldest` or a later version."""
    return limits.contains(oldest) or Version(_floor(limits)) > Version(oldest)
