"""The scanned sources as a whole: which imports are their own, and what they hand each other."""

import collections
import itertools
import os
import pathlib
from collections.abc import Sequence

from estimator_kit.scanning import uses
from estimator_kit.scanning.sources import Source
from estimator_kit.scanning.uses import Meanings, Name, Use, Uses

_MOST_HANDOVERS = 8


class Project:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = list(sources)
        self._by_parts = {_parts(each.path): each for each in sources}
        self._by_ending: dict[tuple[str, ...], list[Source]] = collections.defaultdict(list)
        for parts, source in self._by_parts.items():
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(source)
        self._folders = {name for parts in self._by_parts for name in parts}
        self._uses: dict[pathlib.Path, Uses] = {}

    def uses(self, source: Source) -> Uses:
        if source.path not in self._uses:
            self._uses[source.path] = found = uses.collect(source, {})
            starred = filter(None, (self._source_of(source, module) for module in found.stars))
            inherited = {
                name: self._followed(other, meanings)
                for other in starred
                for name, meanings in self.uses(other).exports.items()
            }
            if inherited:
                self._uses[source.path] = uses.collect(source, inherited)
        return self._uses[source.path]

    def outside_names(self, source: Source) -> list[Use]:
        """Returns the uses of other people's modules, also those that come by way of our own."""
        found = []
        for use in self.uses(source).names:
            meanings = self._followed(source, use.meanings)
            is_handed_over = use.own_parts is None and meanings != use.meanings
            if meanings and not is_handed_over:
                found.append(use._replace(meanings=meanings))
        return found

    def may_have(self, source: Source, package: str) -> bool:
        """Whether a module that is not installed may be a part of the project."""
        nearby = (source.path.absolute().parent, pathlib.Path.cwd())
        beside = (folder / f"{package}{ending}" for folder in nearby for ending in ("", ".py"))
        return package in self._folders or any(map(os.path.exists, beside))

    def _followed(self, source: Source, meanings: Meanings, depth: int = 0) -> Meanings:
        followed = [self._follow(source, name, depth) for name in meanings]
        return tuple(x for each in followed for x in each) if all(followed) else ()

    def _follow(self, source: Source, name: Name, depth: int) -> Meanings:
        rest = [*filter(None, [name.member]), *name.attributes]
        module, other = name.module, self._source_of(source, name.module)
        while rest and (inner := self._source_of(source, deeper := _joined(module, rest[0]))):
            module, other, rest = deeper, inner, rest[1:]
        if not other:
            return () if name.module.startswith(".") else (name,)
        if not rest or depth == _MOST_HANDOVERS:
            return ()
        meanings = self.uses(other).exports.get(rest[0], ())
        return self._followed(other, tuple(x.plus(rest[1:]) for x in meanings), depth + 1)

    def _source_of(self, importer: Source, module: str) -> Source | None:
        folder = pathlib.Path(os.path.abspath(importer.path)).parts[:-1]
        path, dots = tuple(filter(None, module.split("."))), len(module) - len(module.lstrip("."))
        if dots:
            return self._by_parts.get((*folder[: len(folder) - dots + 1], *path))
        # A module of a package, such as `backends/keras.py`, hides no library of that name.
        reachable = [
            each
            for each in self._by_ending.get(path, ())
            if not self._is_package(_parts(each.path)[: -len(path)])
        ]
        return max(reachable, key=lambda x: _shared(_parts(x.path), folder), default=None)

    def _is_package(self, parts: tuple[str, ...]) -> bool:
        return parts in self._by_parts and self._by_parts[parts].path.stem == "__init__"


def _parts(path: pathlib.Path) -> tuple[str, ...]:
    whole = pathlib.Path(os.path.abspath(path))
    return whole.parent.parts + (
        () if whole.stem == "__init__" else (whole.name.removesuffix(".py"),)
    )


def _joined(module: str, name: str) -> str:
    return module + name if module.endswith(".") else f"{module}.{name}"


def _shared(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return len(list(itertools.takewhile(bool, map(str.__eq__, one, other))))
