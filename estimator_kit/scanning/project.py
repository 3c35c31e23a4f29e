"""Follows names through the scanned files' imports of each other."""

import collections
import os
import pathlib
from collections.abc import Sequence

from estimator_kit.scanning import uses
from estimator_kit.scanning.names import Meanings, Name, Use, Uses
from estimator_kit.scanning.sources import ParsedFile

_MOST_REEXPORTS = 8


class Project:
    """All scanned files. It tells their imports of each other from those of libraries."""

    def __init__(self, sources: Sequence[ParsedFile]) -> None:
        self.sources = list(sources)
        self._by_parts = {_parts(each.path): each for each in sources}
        self._by_ending: dict[tuple[str, ...], list[ParsedFile]] = collections.defaultdict(list)
        for parts, source in self._by_parts.items():
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(source)
        self._folders = {name for parts in self._by_parts for name in parts}
        self._uses: dict[pathlib.Path, Uses] = {}

    def uses(self, source: ParsedFile) -> Uses:
        """Returns a file's uses, with what its `import *` of other scanned files gives it."""
        if source.path in self._uses:
            return self._uses[source.path]
        # This first reading is stored at once, as files may import each other in a circle.
        found = uses.collect(source, {})
        self._uses[source.path] = found
        inherited = {}
        for module in found.stars:
            if other := self._source_of(source, module):
                for name, meanings in self.uses(other).exports.items():
                    inherited[name] = self._follow_all(other, meanings)
        if inherited:
            self._uses[source.path] = uses.collect(source, inherited)
        return self._uses[source.path]

    def outside_names(self, source: ParsedFile) -> list[Use]:
        """Returns a file's uses of libraries, also of those that another scanned file passes on."""
        found = []
        for use in self.uses(source).names:
            meanings = self._follow_all(source, use.meanings)
            imports_a_reexport = use.is_import and meanings != use.meanings
            if meanings and not imports_a_reexport:
                found.append(use._replace(meanings=meanings))
        return found

    def may_have(self, source: ParsedFile, package: str) -> bool:
        """Returns whether a package that is not installed may be a part of the project."""
        nearby = (source.path.absolute().parent, pathlib.Path.cwd())
        beside = (folder / f"{package}{ending}" for folder in nearby for ending in ("", ".py"))
        return package in self._folders or any(map(os.path.exists, beside))

    def _follow_all(self, source: ParsedFile, meanings: Meanings, depth: int = 0) -> Meanings:
        """Follows each meaning. Returns none if one of them does not end in a library."""
        followed = [self._follow(source, name, depth) for name in meanings]
        return tuple(x for each in followed for x in each) if all(followed) else ()

    def _follow(self, source: ParsedFile, name: Name, depth: int) -> Meanings:
        """Returns the libraries' names that `name` stands for, or none if it is the project's."""
        rest = [name.member, *name.attributes] if name.member else list(name.attributes)
        module = name.module
        other = self._source_of(source, module)
        while rest:
            submodule = _joined(module, rest[0])
            inner = self._source_of(source, submodule)
            if not inner:
                break
            module, other, rest = submodule, inner, rest[1:]
        if not other:
            return () if name.module.startswith(".") else (name,)
        if not rest or depth == _MOST_REEXPORTS:
            return ()
        meanings = self.uses(other).exports.get(rest[0], ())
        return self._follow_all(other, tuple(x.plus(rest[1:]) for x in meanings), depth + 1)

    def _source_of(self, importer: ParsedFile, module: str) -> ParsedFile | None:
        """Returns the scanned file that an import means, if any.

        Of several, it takes the nearest.
        """
        folder = pathlib.Path(os.path.abspath(importer.path)).parts[:-1]
        path = tuple(part for part in module.split(".") if part)
        dots = len(module) - len(module.lstrip("."))
        if dots:
            return self._by_parts.get((*folder[: len(folder) - dots + 1], *path))
        # A module of a package, such as `backends/keras.py`, hides no library of that name.
        reachable = [
            each
            for each in self._by_ending.get(path, ())
            if not self._is_package(_parts(each.path)[: -len(path)])
        ]
        return max(reachable, key=lambda x: _common_length(_parts(x.path), folder), default=None)

    def _is_package(self, parts: tuple[str, ...]) -> bool:
        return parts in self._by_parts and self._by_parts[parts].path.stem == "__init__"


def _parts(path: pathlib.Path) -> tuple[str, ...]:
    """Splits a module's absolute path, leaving out `.py` and a last `__init__`."""
    whole = pathlib.Path(os.path.abspath(path))
    if whole.stem == "__init__":
        return whole.parent.parts
    return (*whole.parent.parts, whole.name.removesuffix(".py"))


def _joined(module: str, name: str) -> str:
    return module + name if module.endswith(".") else f"{module}.{name}"


def _common_length(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    """Returns how many leading parts two paths share."""
    for index, (own_part, other_part) in enumerate(zip(one, other, strict=False)):
        if own_part != other_part:
            return index
    return min(len(one), len(other))
