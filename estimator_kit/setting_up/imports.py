"""Tells which libraries a project's code imports, and how its scripts are started.

It is the only file of this package that uses `scanning`.
"""

import dataclasses
import pathlib
import re
import sys
from collections.abc import Mapping, Sequence

from estimator_kit.scanning import commands, sources
from estimator_kit.scanning.flow import reaching
from estimator_kit.scanning.project import Project
from estimator_kit.scanning.sources import ParsedFile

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


def read(folder: pathlib.Path, roots: Sequence[pathlib.Path]) -> Code:
    """Parses a project's files, and runs none. Raises UsageError if there are none.

    `roots` are the folders from which its own modules are imported.
    """
    project = Project([sources.read(path) for path in sources.find([str(folder)])])
    code = Code()
    scripts = []
    words: dict[ParsedFile, set[str]] = {}
    for source in project.sources:
        file = source.path.relative_to(folder).as_posix()
        if re.fullmatch(_NOT_THE_PROGRAM, file):
            continue
        used = words[source] = set()
        for use in project.outside_names(source):
            parts = use.meanings[0].parts
            used.update(parts)
            if use.is_guarded:
                continue
            code.uses_contrib |= parts[:2] == ["tensorflow", "contrib"]
            is_outside = parts[0] not in sys.stdlib_module_names
            if use.is_import and is_outside and not _is_own(parts[0], source.path, roots):
                place = file if source.is_notebook else f"{file}:{use.place.line}"
                code.imported.setdefault(".".join(parts), place)
                is_a_folder = any((root / parts[0]).is_dir() for root in roots)
                if is_a_folder or project.may_have(source, parts[0]):
                    code.maybe_own.add(parts[0])
        if source.is_notebook:
            continue
        code.is_python_2 |= any(each.kind == "python2" for each in source.findings)
        is_marked = project.uses(source).is_script or source.path.stem == "__main__"
        if is_marked or len(project.sources) == 1:
            scripts.append(source)
    ranks = {x.path: (-_promise(project, x, words), len(x.path.parts)) for x in scripts}
    code.scripts = sorted(ranks, key=ranks.__getitem__)
    return code


def command(
    script: pathlib.Path | None, roots: Sequence[pathlib.Path], program: str, flags: Sequence[str]
) -> str:
    """Returns the command that `scan` gives for a script, if `roots` are on the path."""
    if script is None:
        return commands.Launch(["SCRIPT"], []).command(flags, program)
    source = sources.read(script)
    project = Project([source], [script.absolute().parent, *roots])
    reached = reaching.Graph(project).reached_from(reaching.start_of(source))
    return commands.launch(project, source, reached, on_the_path=roots).command(flags, program)


def _promise(project: Project, script: ParsedFile, words: Mapping[ParsedFile, set[str]]) -> int:
    """Scores how likely a script is to train an Estimator, by its name and what it uses.

    `words` has the parts of the libraries' names that each file uses.
    """
    imports = (use.meanings[0] for use in project.uses(script).names if use.is_import)
    files = {script, *(each for name in imports for each in project.loaded_by(script, name))}
    used = {word for each in files for word in words.get(each, ())}
    score = 0
    if "train" in script.path.stem:
        score += 3
    elif re.search(r"(^|_)(main|run|task)(_|$)", script.path.stem):
        score += 2
    if used & {"estimator", "tensorflow_estimator"}:
        score += 4
    if "tensorflow" in used:
        score += 1
    return score


def _is_own(module: str, importer: pathlib.Path, roots: Sequence[pathlib.Path]) -> bool:
    """Returns whether a module is in a root, or beside its importer, where a script finds it."""
    names = (f"{module}.py", f"{module}/__init__.py")
    files = (folder / name for folder in (importer.parent, *roots) for name in names)
    return any(each != importer and each.exists() for each in files)
