"""Follows names through the imports of a project's files, and reads each file that it meets."""

import os
import pathlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from estimator_kit.scanning import lookup
from estimator_kit.scanning import sources as files
from estimator_kit.scanning.flow import locating
from estimator_kit.scanning.flow.locating import Location
from estimator_kit.scanning.flow.values import UNKNOWN, Binding, Function
from estimator_kit.scanning.names import TOP_LEVEL, Answer, Meanings, Name, Use, Uses
from estimator_kit.scanning.sources import ParsedFile
from estimator_kit.scanning.uses import Reader

_MOST_REEXPORTS = 8
_OURS = ("estimator_kit", "input_fns", "model_fns")


class Route(NamedTuple):
    """How far a name leads through the project's packages and modules."""

    modules: list[Location]
    """Those that are passed, outermost first. There is none for a library's name."""
    rest: list[str]
    """The parts of the name that are left to be looked up in the last of them."""


class Member(NamedTuple):
    """Something that one of the project's files defines."""

    source: ParsedFile | None
    """None for a folder without `__init__.py`, or a compiled module."""
    parts: list[str]
    """Its name and then its attributes. Without any, it is the module itself."""


class Project:
    """The user's files. It tells their imports of each other from those of libraries."""

    def __init__(
        self,
        sources: Sequence[ParsedFile],
        entry_folders: Sequence[pathlib.Path] = (),
        follows_libraries: bool = False,
    ) -> None:
        """With `follows_libraries`, it also reads the installed packages that use TensorFlow."""
        self.sources = list(sources)
        """The files that it was given."""
        self._follows_libraries = follows_libraries
        self._libraries: dict[str, Location | None] = {}
        self.locator = locating.Locator(sources, entry_folders)
        self.tested_names: set[Name] = set()
        """The libraries' names whose existence or value the code tests."""
        self._by_path = {locating.absolute(each.path): each for each in sources}
        self._own_words = {word for x in sources for word in (x.path.stem, x.path.parent.name)}
        self._answers: Mapping[Name, Answer] = {}
        self._readers: dict[ParsedFile, Reader] = {}
        self._routes: dict[tuple[ParsedFile, Name], Route] = {}
        for each in sources:
            self.locator.learn_from(each)

    def assume(self, answers: Mapping[Name, Answer]) -> None:
        """Has the files' tests of versions and names evaluated by these answers from now on."""
        self._answers = answers
        self._readers.clear()

    def uses(self, source: ParsedFile) -> Uses:
        """Returns a file's uses, with what its `import *` of the project's other files gives it."""
        return self._reader(source).read_functions()

    def globals_of(self, source: ParsedFile) -> Mapping[str, Binding]:
        """Returns a file's global variables. In a circle of imports, those that it has so far."""
        return self._reader(source).globals

    def _reader(self, source: ParsedFile) -> Reader:
        if source not in self._readers:
            self._readers[source] = Reader(source, _Surroundings(self, source))
            self._readers[source].read_top_level()
        return self._readers[source]

    def with_imports(self, more: Iterable[ParsedFile] = ()) -> list[ParsedFile]:
        """Returns the given files and `more`, and all others that any of their lines import."""
        found = list(dict.fromkeys([*self.sources, *more]))
        seen = set(found)
        for source in found:
            for use in self.uses(source).names:
                if not use.is_import or (source.is_installed and use.part != TOP_LEVEL):
                    continue
                for name in use.meanings:
                    new = [x for x in self.loaded_by(source, name) if x not in seen]
                    seen.update(new)
                    found += new
        return found

    def outside_names(self, source: ParsedFile) -> list[Use]:
        """Returns a file's uses of libraries, also of those that another of the files passes on."""
        return self.in_libraries(source, self.uses(source).names)

    def in_libraries(self, source: ParsedFile, some_uses: Iterable[Use]) -> list[Use]:
        """Returns those of a file's uses that end in libraries, under the libraries' names."""
        found = []
        for use in some_uses:
            targets = self.targets(source, use.meanings)
            meanings = tuple(x for x in targets if isinstance(x, Name))
            imports_a_reexport = use.is_import and meanings != use.meanings
            if meanings and len(meanings) == len(targets) and not imports_a_reexport:
                found.append(use._replace(meanings=meanings))
        return found

    def may_have(self, source: ParsedFile, package: str) -> bool:
        """Returns whether a package that is not installed may be a part of the project."""
        nearby = (source.path.absolute().parent, pathlib.Path.cwd())
        beside = (folder / f"{package}{ending}" for folder in nearby for ending in ("", ".py"))
        return package in self._own_words or any(map(os.path.exists, beside))

    def targets(
        self, source: ParsedFile, meanings: Meanings, depth: int = 0
    ) -> list[Name | Member]:
        """Follows names to the libraries' names, or the project's definitions, behind them."""
        found: list[Name | Member] = []
        for name in meanings:
            modules, rest = self.route(source, name)
            if not modules:
                found.append(name)
                continue
            other = self.file_at(modules[-1])
            binding = self.globals_of(other).get(rest[0]) if other and rest else None
            passed_on = binding.meanings if binding else ()
            if other and passed_on and depth < _MOST_REEXPORTS:
                found += self.targets(other, tuple(x.plus(rest[1:]) for x in passed_on), depth + 1)
            else:
                found.append(Member(other, rest))
        return found

    def is_implicitly_relative(self, source: ParsedFile, name: Name) -> bool:
        """Returns whether only Python 2 would find a module, in the importer's own package."""
        modules = self.route(source, name).modules
        if not modules or "absolute_import" in source.futures or self.uses(source).is_python3:
            return False
        return self.locator.is_only_beside(source.path, modules[0])

    def loaded_by(self, source: ParsedFile, name: Name) -> Iterator[ParsedFile]:
        """Yields the project's files that an import of a name runs."""
        return filter(None, map(self.file_at, self.route(source, name).modules))

    def route(self, source: ParsedFile, name: Name) -> Route:
        """Returns the project's modules on the way to a name, as a file imports it."""
        if (source, name) not in self._routes:
            self._routes[source, name] = self._find_route(source, name)
        return self._routes[source, name]

    def _find_route(self, source: ParsedFile, name: Name) -> Route:
        words = [part for part in name.parts if part]
        is_relative = name.module.startswith(".")
        start = None
        if is_relative or not source.is_installed:
            start = self.locator.find(source.path, name)
        start = start or self._library(words[0])
        if start is None:
            return Route([], words)
        inner = words if is_relative else words[1:]
        modules = locating.descend(start, inner)
        return Route(modules, inner[len(modules) - 1 :])

    def _library(self, package: str) -> Location | None:
        if not self._follows_libraries or package in _OURS or lookup.may_import(Name(package)):
            return None
        if package not in self._libraries:
            self._libraries[package] = locating.legacy_library(package)
        return self._libraries[package]

    def file_at(self, location: Location) -> ParsedFile | None:
        """Returns a module's parsed file, or None if it has no source."""
        path = location.path
        if path not in self._by_path and path.suffix == ".py":
            is_near = path.is_relative_to(pathlib.Path.cwd().parent)
            is_spelt_short = is_near and not self.sources[0].path.is_absolute()
            source = files.read(pathlib.Path(os.path.relpath(path)) if is_spelt_short else path)
            self._by_path[path] = source
            libraries = (x.folder or x.path for x in self._libraries.values() if x)
            source.is_installed = any(map(path.is_relative_to, libraries))
            if not source.is_installed:
                self.locator.learn_from(source)
        return self._by_path.get(path)

    def answer(self, name: Name) -> Answer:
        """Returns what the installation says of a library's name that the code tests."""
        self.tested_names.add(name)
        return self._answers.get(name, Answer())


class _Surroundings:
    """Answers one file's questions about what it imports."""

    def __init__(self, project: Project, source: ParsedFile) -> None:
        self._project, self._source = project, source

    def public_names(self, module: str) -> list[str]:
        match self._project.targets(self._source, (Name(module),)):
            case [Member(ParsedFile() as other, [])]:
                return [x for x in self._project.globals_of(other) if not x.startswith("_")]
        return []

    def value(self, name: Name) -> Any:
        found = [self._value_of(x) for x in self._project.targets(self._source, (name,))]
        return found[0] if found.count(found[0]) == len(found) else UNKNOWN

    def _value_of(self, target: Name | Member) -> Any:
        if isinstance(target, Name):
            is_version = target.parts[-1] in ("__version__", "VERSION", "version")
            return (is_version and self._project.answer(target).version) or UNKNOWN
        if target.source and len(target.parts) == 1:
            binding = self._project.globals_of(target.source).get(target.parts[0], Binding())
            if binding.is_fact or isinstance(binding.value, Function):
                return binding.value
        return UNKNOWN

    def exists(self, name: Name) -> bool | None:
        match self._project.targets(self._source, (name,)):
            case [Name() as target]:
                return self._project.answer(target).exists
        return None
