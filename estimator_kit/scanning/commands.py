"""Works out the commands that a report ends with: how to set up, and how to start each program."""

import ast
import os
import pathlib
import shlex
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from estimator_kit.compat import versions
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.scanning import grading
from estimator_kit.scanning.findings import INSTALL_EXTRA, Finding
from estimator_kit.scanning.flow import locating
from estimator_kit.scanning.flow.reaching import Reached
from estimator_kit.scanning.project import Project
from estimator_kit.scanning.sources import ParsedFile


class Launch(NamedTuple):
    """How a program must be started, for its imports of the project's other files to work."""

    target: list[str]
    """A script's path, or `-m` and a module."""
    python_path: list[str]
    """The folders to add to PYTHONPATH."""

    def command(self, flags: Sequence[str], program: str = "estimator-kit") -> str:
        """Returns the shell command, with these flags of `run`."""
        line = shlex.join([program, "run", *flags, *self.target])
        if not self.python_path:
            return line
        others = f"{os.pathsep}$PYTHONPATH" if os.environ.get("PYTHONPATH") else ""
        return f"PYTHONPATH={shlex.quote(os.pathsep.join(self.python_path))}{others} {line}"


def launch(
    project: Project,
    script: ParsedFile,
    reached: Reached,
    module: str = "",
    on_the_path: Iterable[pathlib.Path] = (),
) -> Launch:
    """Returns how to start a script. `module` is its name, if it was given with `-m`.

    `on_the_path` are the folders that its environment will have on `sys.path` anyway.
    """
    path = locating.absolute(script.path)
    roots = list(dict.fromkeys(_roots(project, script, reached)))
    if not module:
        module_root = _root_as_a_module(project, script, roots)
        if module_root:
            roots.insert(0, module_root)
            parts = path.relative_to(module_root).with_suffix("").parts
            module = ".".join(parts).removesuffix(".__main__")
    given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    there = {pathlib.Path.cwd() if module else path.parent, *on_the_path}
    there |= {locating.absolute(pathlib.Path(each)) for each in given if each}
    added = [_spelt(root) for root in dict.fromkeys(roots) if root not in there]
    typed = f"./{script.path}" if str(script.path).startswith("-") else str(script.path)
    return Launch(["-m", module] if module else [typed], added)


def _roots(project: Project, script: ParsedFile, reached: Reached) -> Iterator[pathlib.Path]:
    """Yields the folders from which the project's modules are found, but for those it adds.

    The script's own folder is yielded in any case, as Python adds it only without `-m`.
    """
    home = locating.absolute(script.path).parent
    files = grading.loaded(reached)
    editors = list(filter(locating.edits_the_path, files))
    for source in files:
        is_provided = bool(editors) if source is not script else script in editors
        for use in project.uses(source).names:
            if not use.is_import or use.is_guarded or (source, use.part) not in reached:
                continue
            modules = project.route(source, use.meanings[0]).modules
            root = modules[0].root if modules else None
            is_needed = not is_provided or root == home or root in project.locator.misplaced
            if root and is_needed and not project.is_implicitly_relative(source, use.meanings[0]):
                yield root


def _root_as_a_module(
    project: Project, script: ParsedFile, roots: list[pathlib.Path]
) -> pathlib.Path | None:
    """Returns the folder that a script's dotted name starts from, if it should run with `-m`."""
    path = locating.absolute(script.path)
    if path.suffix != ".py" or "." in path.stem:
        return None
    above = [root for root in roots if root in path.parent.parents]
    imports = (x.meanings[0] for x in project.uses(script).names if x.is_import and not x.is_caught)
    dots = max((len(x.module) - len(x.module.lstrip(".")) for x in imports), default=0)
    if dots:  # The package must be deep enough for its relative imports.
        least = path.parents[min(dots, len(path.parents) - 1)]
        return min([*above, locating.package_root(path), least], key=lambda x: len(x.parts))
    if path.parent in roots:
        return None
    if path.stem == "__main__" and not above:
        return path.parents[1]
    is_dotted = [x for x in above if "." not in str(path.parent.relative_to(x))]
    return next(iter(is_dotted), None)


def _spelt(folder: pathlib.Path) -> str:
    return min(os.path.relpath(folder), str(folder), key=len)


def for_an_environment(folder: pathlib.Path, tf1: bool) -> str:
    """Returns the command that installs a project's dependencies in an environment of its own."""
    return shlex.join(["estimator-kit", "setup", *(["--tf1"] if tf1 else []), _spelt(folder)])


def setup(findings: Iterable[Finding]) -> list[str]:
    """Returns each command that is still to be run. That for the extra `contrib` comes first."""
    commands = dict.fromkeys(command for each in findings for command in each.commands)
    needed = [command for command in commands if not is_done(command)]
    return sorted(needed, key=lambda command: command != INSTALL_EXTRA)


def is_done(command: str) -> bool:
    """Returns whether a command is a `pip install` of only what is installed."""
    if not command.startswith("pip install "):
        return False
    try:
        wanted = [Requirement(x) for x in shlex.split(command)[2:] if not x.startswith("-")]
    except (InvalidRequirement, ValueError):
        return False
    return all(map(_is_met, wanted))


def _is_met(requirement: Requirement) -> bool:
    version = versions.installed(requirement.name)
    if not version or not requirement.specifier.contains(version, prereleases=True):
        return False
    for extra in requirement.extras:
        for each in map(Requirement, metadata.requires(requirement.name) or ()):
            if each.marker and each.marker.evaluate({"extra": extra}) and not _is_met(each):
                return False
    return True


def own_installation(source: ParsedFile) -> ast.Call | None:
    """Returns the file's call of `estimator_kit.install`, if it has one."""
    if not any("estimator_kit" in text for text in source.texts.values()):
        return None
    calls = (x for cell in source.cells.values() for x in ast.walk(cell) if isinstance(x, ast.Call))
    return next(
        (x for x in calls if ast.unparse(x.func) in ("estimator_kit.install", "install")), None
    )


def release_chosen(sources: Iterable[ParsedFile]) -> str | None:
    """Returns the release that ESTIMATOR_KIT or the code's own call of `install` names, if any."""
    for call in filter(None, map(own_installation, sources)):
        given = {x.arg: x.value.value for x in call.keywords if isinstance(x.value, ast.Constant)}
        if release := written_for.from_flags(bool(given.get("tf1")), given.get("written_for")):
            return release
    value = os.environ.get("ESTIMATOR_KIT", "")
    return written_for.from_variable(value) if value and "," not in value else None
