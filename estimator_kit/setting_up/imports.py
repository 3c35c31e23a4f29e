"""Tells which libraries a project's code imports, and which of its files are scripts.

It is the only file of this package that uses `scanning`.
"""

import ast
import dataclasses
import pathlib
import re
import sys

from estimator_kit.scanning import sources
from estimator_kit.scanning.project import Project

_NOT_THE_PROGRAM = r"(.*/)?((tests?|docs?)/.*|[^/]*_tests?\.py|test_[^/]*|conftest\.py|setup\.py)"


@dataclasses.dataclass
class Code:
    """What the project's own files show, without its tests and docs."""

    imported: dict[str, str] = dataclasses.field(default_factory=dict)
    """The first place of each outside name that is imported with no `try` or version test."""
    maybe_own: set[str] = dataclasses.field(default_factory=set)
    """The top-level names among those that a file or folder of the project also has."""
    scripts: list[pathlib.Path] = dataclasses.field(default_factory=list)
    """The files that can be run, with the likeliest to train a model first."""
    uses_contrib: bool = False
    is_python_2: bool = False


def read(folder: pathlib.Path) -> Code:
    """Parses a project's files, and runs none. Raises UsageError if there are none."""
    project = Project([sources.read(path) for path in sources.find([str(folder)])])
    code = Code()
    ranks = {}
    for source in project.sources:
        file = source.path.relative_to(folder).as_posix()
        if re.fullmatch(_NOT_THE_PROGRAM, file):
            continue
        used = set()
        for use in project.outside_names(source):
            parts = use.meanings[0].parts
            used.update(parts)
            if use.is_guarded:
                continue
            code.uses_contrib |= parts[:2] == ["tensorflow", "contrib"]
            is_outside = parts[0] not in sys.stdlib_module_names
            if use.is_import and is_outside and not _lies_beside(source.path, parts[0]):
                place = file if source.is_notebook else f"{file}:{use.place.line}"
                code.imported.setdefault(".".join(parts), place)
                if project.may_have(source, parts[0]):
                    code.maybe_own.add(parts[0])
        if source.is_notebook:
            continue
        code.is_python_2 |= any(each.kind == "python2" for each in source.findings)
        is_named_so = bool(re.search("train|main|run|task", source.path.stem))
        is_marked = project.uses(source).is_script or source.path.stem == "__main__"
        if is_marked or len(project.sources) == 1:
            uses_estimator = bool(used & {"estimator", "tensorflow_estimator"})
            score = 2 * is_named_so + 2 * uses_estimator + ("tensorflow" in used)
            ranks[source.path] = (-score, len(source.path.parts))
    code.scripts = sorted(ranks, key=ranks.__getitem__)
    return code


def _lies_beside(importer: pathlib.Path, module: str) -> bool:
    """Returns whether a neighbour has this name. A script finds it first, even in a package."""
    neighbours = (importer.with_name(f"{module}.py"), importer.parent / module / "__init__.py")
    return any(each != importer and each.exists() for each in neighbours)


def syntax_tree(path: pathlib.Path) -> ast.Module:
    """Parses one file, even in Python 2's syntax. Raises SyntaxError if that fails."""
    source = sources.read(path)
    if not source.cells:
        raise SyntaxError(source.findings[-1].problem)
    return source.cells[0]
