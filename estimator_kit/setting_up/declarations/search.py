"""Chooses the files that declare a project's requirements, and reads them all."""

import configparser
import pathlib
from collections.abc import Callable, Sequence

import yaml

from estimator_kit.compat.legacy.releases import pins
from estimator_kit.contract.errors import UsageError
from estimator_kit.setting_up.declarations import manifests, requirement_files
from estimator_kit.setting_up.declarations.found import Declarations

_Reader = Callable[[pathlib.Path, Declarations], None]

_MANIFESTS: dict[str, _Reader] = {
    "pyproject.toml": manifests.read_pyproject,
    "setup.cfg": manifests.read_setup_cfg,
    "setup.py": manifests.read_setup_py,
}
# Where several files ask for one package, the first that limits its versions counts.
_EVERY_KIND: dict[str, _Reader] = {
    "requirements.txt": requirement_files.read,
    **_MANIFESTS,
    "Pipfile": manifests.read_pipfile,
    "*[Rr]equire*.txt": requirement_files.read,
    "requirements.in": requirement_files.read,
    "requirements/*.txt": requirement_files.read,
    "*env*.y*ml": requirement_files.read_conda,
    "*conda*.y*ml": requirement_files.read_conda,
}
# A table of the wrong shape gives one of the last three.
_UNREADABLE = (
    OSError, ValueError, SyntaxError, RecursionError, configparser.Error, yaml.YAMLError,
    AttributeError, KeyError, TypeError,
)  # fmt: skip


def read(project: pathlib.Path, named_files: Sequence[pathlib.Path] = ()) -> Declarations:
    """Returns what a project declares in the named files, or else in all of the usual ones.

    If its folder has none, those of the nearest folder above count, within the repository. If
    there are none either, those of the folders directly below do.
    """
    found = Declarations(project, roots=[project])
    for path in named_files:
        if not path.is_file():
            raise UsageError(f"--requirements names {path}, which is not a file.")
        kinds = (reader for pattern, reader in _EVERY_KIND.items() if path.match(pattern))
        usual = requirement_files.read_conda if ".y" in path.suffix else requirement_files.read
        _read_file(path, next(kinds, usual), found)
    if not named_files:
        _search(project, found)
    for folder in found.linked_folders:  # Reading one may add another.
        found.roots.append(folder)
        _read_folder(folder, _MANIFESTS, found)
    return found


def _search(project: pathlib.Path, found: Declarations) -> None:
    for folder in pins.folders_from(project):
        _read_folder(folder, _EVERY_KIND, found)
        if found.files or not _is_in_a_repository(project):
            break
    if not found.files:
        for folder in sorted(project.glob("[!.]*/")):
            if folder.is_dir() and manifests.is_for_running(folder, project):
                _read_folder(folder, _EVERY_KIND, found)


def _is_in_a_repository(project: pathlib.Path) -> bool:
    return any((folder / ".git").exists() for folder in pins.folders_from(project))


def _read_folder(folder: pathlib.Path, kinds: dict[str, _Reader], found: Declarations) -> None:
    for pattern, reader in kinds.items():
        for path in sorted(folder.glob(pattern)):
            if path.is_file() and manifests.is_for_running(path, folder):
                _read_file(path, reader, found)


def _read_file(path: pathlib.Path, reader: _Reader, found: Declarations) -> None:
    if path in found.files:
        return
    try:
        reader(path, found)
    except _UNREADABLE as error:
        problem = str(error).partition("\n")[0]
        found.leave_out("this file", found.place(path), f"it cannot be read: {problem}")
