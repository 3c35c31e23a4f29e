"""Follows imports and calls from entry points, to tell how sure each part of a file is to run.

A function counts as reached once reached code names it, or may get at it without its name. So a
part that is not reached can be run only in a way that the code does not show, as by a config file.
"""

import collections
import re
from collections.abc import Iterable, Iterator

from estimator_kit.scanning.names import MAIN, TOP_LEVEL, Reach, Use
from estimator_kit.scanning.project import Member, Project
from estimator_kit.scanning.sources import ParsedFile

Part = tuple[ParsedFile, str]
Reached = dict[Part, Reach]
_Edge = tuple[Part, Reach]

_EVERYTHING = "*"
"""Stands for all definitions in a file."""
# With one of these, a file gets at its own definitions without naming them.
_REFLECTION = {"eval", "exec", "globals", "locals", ".modules"}
_RUNS_MAIN = re.compile(r"(.*\.)?app\.run")
_RUNS_EVERYTHING = re.compile(r"fire\.Fire|(.*\.)?(\w*test|test_\w+)\.main")


def everything_in(source: ParsedFile) -> Reached:
    """Returns the starting points of a file whose callers are not known."""
    return {(source, x): Reach.POSSIBLE for x in (TOP_LEVEL, MAIN, _EVERYTHING)}


def start_of(source: ParsedFile) -> Reached:
    """Returns the starting points of a file that is run. A library offers all that it has."""
    start = {} if source.is_program else everything_in(source)
    return start | {(source, TOP_LEVEL): Reach.CERTAIN, (source, MAIN): Reach.CERTAIN}


class Graph:
    """The parts of a project's files, and which of them leads to which."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._edges: dict[ParsedFile, dict[str, list[_Edge]]] = {}

    def reached_from(self, start: Reached) -> Reached:
        """Returns the parts that can run, and how sure each is to do so."""
        reached: Reached = {}
        pending = list(start.items())
        while pending:
            while pending:
                part, reach = pending.pop()
                if _is_news(part, reach, reached):
                    reached[part] = reach
                    edges = self._edges_of(part[0]).get(part[1], ())
                    pending += [(target, min(reach, limit)) for target, limit in edges]
            pending = [each for each in self._by_name(reached) if _is_news(*each, reached)]
        return reached

    def _by_name(self, reached: Reached) -> Iterator[_Edge]:
        """Yields what the reached attributes and strings may mean, whatever their owners are."""
        words: set[str] = set()
        for source, part in reached:
            words.update(self._project.uses(source).mentions.get(part, ()))
        loaded = [source for source, part in reached if part == TOP_LEVEL]
        has_registry = any(map(self._registers_subclasses, loaded))
        for source in loaded:
            for part, definition in self._project.uses(source).definitions.items():
                owner, _, name = part.rpartition(".")
                limit = min(reached.get((source, owner), Reach.NEVER), Reach.POSSIBLE)
                if owner:
                    is_named = f".{name}" in words or "getattr()" in words
                else:
                    is_named = f"'{name}'" in words or (has_registry and definition.has_bases)
                if is_named:
                    yield (source, part), limit

    def _registers_subclasses(self, source: ParsedFile) -> bool:
        """Returns whether a file has a way to learn of the classes that derive from another."""
        found = self._project.uses(source)
        for part in found.definitions:
            owner, _, name = part.rpartition(".")
            is_metaclass = not {"type", ".ABCMeta"}.isdisjoint(found.mentions.get(owner, ()))
            if name == "__init_subclass__" or (name == "__new__" and is_metaclass):
                return True
        return any(".__subclasses__" in words for words in found.mentions.values())

    def _edges_of(self, source: ParsedFile) -> dict[str, list[_Edge]]:
        if source not in self._edges:
            edges = self._edges[source] = collections.defaultdict(list)
            for part, target, reach in self._within(source):
                edges[part].append(((source, target), reach))
            for use in self._project.uses(source).names:
                edges[use.base_of or use.part] += self._from_use(source, use)
        return self._edges[source]

    def _within(self, source: ParsedFile) -> Iterator[tuple[str, str, Reach]]:
        """Yields each part of a file with another that it leads to."""
        found = self._project.uses(source)
        for part, words in found.mentions.items():
            for word, reach in words.items():
                if word in found.definitions:
                    yield part, word, reach
                elif word in _REFLECTION:
                    yield part, _EVERYTHING, Reach.POSSIBLE
        for part, definition in found.definitions.items():
            yield _EVERYTHING, part, Reach.POSSIBLE
            owner, _, name = part.rpartition(".")
            is_special = name.startswith("__") and name.endswith("__")
            is_hook = bool(owner) and (is_special or found.definitions[owner].has_bases)
            if definition.is_registered or is_hook or name in found.mentions.get(TOP_LEVEL, ()):
                yield owner, part, Reach.POSSIBLE

    def _from_use(self, source: ParsedFile, use: Use) -> Iterable[_Edge]:
        if use.is_import:
            reach = min(use.reach, Reach.GUARDED) if use.is_caught else use.reach
            loaded = (x for name in use.meanings for x in self._project.loaded_by(source, name))
            return [((other, TOP_LEVEL), reach) for other in loaded]
        reach = use.reach if use.arguments else min(use.reach, Reach.POSSIBLE)
        edges: list[_Edge] = []
        for target in self._project.targets(source, use.meanings):
            if isinstance(target, Member):
                if target.source:  # A module that is passed around may be asked for anything.
                    edges.append(((target.source, next(iter(target.parts), _EVERYTHING)), reach))
            elif _RUNS_MAIN.fullmatch(".".join(target.parts)):
                edges.append(((source, "main"), reach))
            elif _RUNS_EVERYTHING.fullmatch(".".join(target.parts)):
                edges.append(((source, _EVERYTHING), reach))
        return edges


def _is_news(part: Part, reach: Reach, reached: Reached) -> bool:
    """Returns whether a part is now surer to run. In a library, only what is certain counts."""
    is_left_out = part[0].is_installed and reach != Reach.CERTAIN
    return reach > reached.get(part, Reach.NEVER) and not is_left_out
