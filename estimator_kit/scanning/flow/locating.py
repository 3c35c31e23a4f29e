"""Finds the file of the project that an import means, and the folder from which it is found."""

import ast
import contextlib
import functools
import importlib.machinery
import itertools
import os
import pathlib
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from estimator_kit.scanning import lookup
from estimator_kit.scanning.names import Name
from estimator_kit.scanning.sources import ParsedFile

Path = pathlib.Path
_MARKS_OF_A_ROOT = (".git", ".hg")
_KEEP_THE_START = ("abspath", "realpath", "normpath", "join", "getcwd")
_IMPORTS_TENSORFLOW = re.compile(rb"\n(import|from) tensorflow\b")
_EDITS_THE_PATH = re.compile(r"(?m)^[^#\n]*\b(sys\.path\s*(\.(app|ins|ext)|\+?=|\[)|addsitedir)")


class Location(NamedTuple):
    """Where one of the project's modules is."""

    path: Path
    """Its `.py` file, which is `__init__.py` for a package, or else a folder or compiled file."""
    root: Path | None = None
    """The folder that must be put on `sys.path` for it. None if no folder must."""

    @property
    def folder(self) -> Path | None:
        """The folder of its submodules, if it is a package."""
        if self.path.name == "__init__.py":
            return self.path.parent
        return None if self.path.is_file() else self.path


def absolute(path: Path) -> Path:
    """Returns a path in the one spelling by which files are told apart."""
    return Path(os.path.abspath(path))


def package_root(file: Path) -> Path:
    """Returns the folder above the outermost package that holds a file, or else its own folder."""
    folder = absolute(file).parent
    while _is_package(folder) and folder.name.isidentifier():
        folder = folder.parent
    return folder


def project_folder(file: Path) -> Path:
    """Returns the root of a file's repository, or else the outermost folder that may be its."""
    return _ancestors(absolute(file).parent)[-1]


def folders_for_modules() -> list[Path]:
    """Returns where `python -m` looks: the working folder, PYTHONPATH, and installed packages."""
    return [Path(), *(Path(each) for each in sys.path[1:] if each)]


def has_code(folder: Path) -> bool:
    """Returns whether a folder holds a Python file or a package."""
    return any(folder.glob("*.py")) or any(folder.glob("*/__init__.py"))


def legacy_library(package: str) -> Location | None:
    """Returns where an installed package is, if its files at the top import TensorFlow."""
    spec = _installed(package)
    if not spec or not spec.origin or not spec.origin.endswith(".py"):
        return None
    path = absolute(Path(spec.origin))
    files: Iterable[Path] = [path]
    if path.name == "__init__.py":
        files = itertools.chain(path.parent.glob("*.py"), path.parent.glob("*/*.py"))
    with contextlib.suppress(OSError):
        if any(_IMPORTS_TENSORFLOW.search(each.read_bytes()) for each in files):
            return Location(path)
    return None


def edits_the_path(source: ParsedFile) -> bool:
    """Returns whether a file adds folders to `sys.path`."""
    return any(map(_EDITS_THE_PATH.search, source.texts.values()))


def submodule(folder: Path, name: str) -> Path | None:
    """Returns what Python would find in a folder for a name without dots."""
    candidates = [folder / name / "__init__.py", folder / f"{name}.py"]
    candidates += [folder / f"{name}{x}" for x in importlib.machinery.EXTENSION_SUFFIXES]
    found = next(filter(os.path.isfile, candidates), None)
    return found or (folder / name if os.path.isdir(folder / name) else None)


def descend(start: Location, words: Sequence[str]) -> list[Location]:
    """Returns a module and then its submodules, for as many of the words as name one."""
    modules = [start]
    for word in words:
        folder = modules[-1].folder
        path = submodule(folder, word) if folder else None
        if path is None:
            break
        modules.append(Location(path, start.root))
    return modules


class Locator:
    """Looks for modules in the folders that a project's programs may have on `sys.path`."""

    def __init__(self, sources: Sequence[ParsedFile], entry_folders: Sequence[Path]) -> None:
        """`entry_folders` are those that Python itself adds, for the named entry points."""
        self._entry_folders = list(dict.fromkeys(entry_folders))
        self._script_folders = {absolute(x.path).parent for x in sources if x.is_program}
        self._other_roots = list(dict.fromkeys(package_root(x.path) for x in sources))
        self._added: list[Path] = []
        self._candidates: dict[tuple[Path, str], list[Location]] = {}
        self.misplaced: set[Path] = set()
        """The folders that the code adds only if it is started from another working folder."""

    def learn_from(self, source: ParsedFile) -> None:
        """Notes the folders that a file may add to `sys.path`, by the strings that it holds."""
        if not edits_the_path(source):
            return
        above = _ancestors(absolute(source.path).parent)
        for hint, is_whole in _path_hints(source):
            for folder in (Path.cwd(), *above, above[-1].parent):
                added = absolute(folder / hint)
                if os.path.isdir(added) and added not in self._added:
                    self._added.append(added)
                    if is_whole and folder != Path.cwd():
                        self.misplaced.add(added)

    def find(self, importer: Path, name: Name) -> Location | None:
        """Returns the first part of an imported name, or the package that its dots stand for."""
        importer = absolute(importer)
        if dots := len(name.module) - len(name.module.lstrip(".")):
            folder = importer.parents[min(dots, len(importer.parents)) - 1]
            return Location(folder / "__init__.py" if _is_package(folder) else folder)
        package, *inner = name.parts
        if (importer, package) not in self._candidates:
            self._candidates[importer, package] = list(self._search(importer, package))
        best, best_rank = None, (0, False)
        for each in self._candidates[importer, package]:
            # A folder without code, such as one for data, is no module of the project's.
            rank = (len(descend(each, inner)), each.path.is_file() or has_code(each.path))
            if rank > best_rank and rank != (1, False):
                best, best_rank = each, rank
        return best

    def _search(self, importer: Path, package: str) -> Iterator[Location]:
        seen = {importer} if importer.name != "__init__.py" else set()
        for root, hides_libraries in self._roots(importer.parent, package):
            path = submodule(root, package)
            if path is None or path in seen:
                continue
            if (hides_libraries and path.is_file()) or _is_free(package, path):
                seen.add(path)
                yield Location(path, root)

    def is_only_beside(self, importer: Path, found: Location) -> bool:
        """Returns whether a module was found in the importer's package, which is on no path."""
        folder = absolute(importer).parent
        on_the_path = (*self._entry_folders, *self._script_folders, *self._added)
        is_given = str(folder) in map(os.path.abspath, folders_for_modules()[1:])
        return (
            found.root == folder and _is_package(folder) and not (folder in on_the_path or is_given)
        )

    def _roots(self, folder: Path, package: str) -> Iterator[tuple[Path, bool]]:
        """Yields the folders to search, and for each whether its modules go before libraries."""
        nearest_first = functools.partial(_distance, folder)
        above = [x for x in (folder, *folder.parents) if x in self._script_folders]
        for root in (*sorted(self._entry_folders, key=nearest_first), *above):
            yield root, not _is_package(root)
        if _is_package(folder):
            yield package_root(folder / "__init__.py"), not lookup.may_import(Name(package))
        # As `official.vision` is found for a file somewhere below the folder `official`.
        named = [each.parent for each in (folder, *folder.parents) if each.name == package]
        for root in (*named, *_ancestors(folder), *self._added, Path.cwd()):
            yield root, False
        for root in sorted(self._other_roots, key=nearest_first):
            yield root, False


def _is_package(folder: Path) -> bool:
    return os.path.isfile(folder / "__init__.py")


def _installed(package: str) -> importlib.machinery.ModuleSpec | None:
    elsewhere = [x for x in sys.path if os.path.abspath(x) != os.getcwd()]
    return importlib.machinery.PathFinder.find_spec(package, elsewhere)


def _is_free(package: str, path: Path) -> bool:
    """Returns whether Python and the installed libraries leave a name to this path."""
    if package in sys.stdlib_module_names:
        return False
    spec = _installed(package)
    if spec is None:
        return True
    places = [spec.origin, *(spec.submodule_search_locations or ())]
    return any(x and os.path.realpath(x) == os.path.realpath(path) for x in places)


@functools.cache
def _distance(folder: Path, other: Path) -> tuple[int, int]:
    shared = len(Path(os.path.commonpath([folder, other])).parts)
    return -shared, len(other.parts)


def _ancestors(folder: Path) -> list[Path]:
    """Returns a folder and those above it, up to the repository's root or the working folder."""
    chain = [folder, *folder.parents]
    for index, each in enumerate(chain):
        if any(os.path.exists(each / mark) for mark in _MARKS_OF_A_ROOT):
            return chain[: index + 1]
    top = Path.cwd() if Path.cwd() in chain else package_root(folder / "__init__.py")
    return chain[: chain.index(top) + 1]


def _path_hints(source: ParsedFile) -> Iterator[tuple[str, bool]]:
    """Yields the paths that the strings in each statement about paths spell.

    With each comes whether it is all of what is added, and so counts from the working folder.
    """
    for node in (x for module in source.cells.values() for x in ast.walk(module)):
        match node:
            case ast.Expr(ast.Call(ast.Attribute(ast.Attribute(attr="path")), [*_, added])) if (
                whole := _from_the_working_folder(added)
            ):
                yield whole, True
            case ast.Expr() | ast.Assign() | ast.AugAssign():
                parts = list(ast.walk(node))
                if any(getattr(x, "attr", "") in ("path", "parent") for x in parts):
                    constants = [x for x in parts if isinstance(x, ast.Constant)]
                    constants.sort(key=lambda x: (x.lineno, x.col_offset))
                    words = [x.value for x in constants if isinstance(x.value, str)]
                    if all(re.fullmatch(r"[\w./-]+", word) for word in words):
                        yield "/".join(words).lstrip("/"), False


def _from_the_working_folder(node: ast.expr) -> str | None:
    """Returns the path that an expression such as `os.path.abspath("..")` spells, if it is one."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name), arguments):
            parts = list(filter(None, map(_from_the_working_folder, arguments)))
            if name in _KEEP_THE_START and len(parts) == len(arguments):
                return os.path.join(os.curdir, *parts)
    return None
