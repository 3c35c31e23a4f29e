"""Finds Python files and notebooks, and parses them."""

import ast
import dataclasses
import functools
import json
import os
import pathlib
import re
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from estimator_kit.contract.errors import UsageError
from estimator_kit.scanning.findings import BLOCKER, NOTE, Finding, Place
from estimator_kit.scanning.python2 import syntax

_NOTEBOOK = ".ipynb"
_NOT_THE_USERS = ("__pycache__", "node_modules", "site-packages")
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_CELL_OF_PYTHON = re.compile(
    r"%%(time|timeit|capture|prun|debug|python3?|(write)?file (?!-a).*\.py\s*$)\b"
)
_TIMED = re.compile(
    r"(?m)^([ \t]*(?:[\w, ]+=[ \t]*)?)%(?:time|timeit|prun)(?:[ \t]+-[nr] ?\d+)*[ \t]+(?![-\s]|$)"
)
_PROMPT = re.compile(r"(?m)^(>>>|\.\.\.)( |$)")
_BARE_MAGICS = "cat|cd|conda|cp|env|load_ext|ls|mamba|matplotlib|mkdir|mv|pip|rm|run|tensorboard"
# A shell command, a magic, a request for help, or a magic without its percent sign.
_FOR_IPYTHON = re.compile(
    r"([ \t]*)(?:(?:[\w, .\[\]'\"]+=[ \t]*)?[!%?]|[\w.*]+\?+\s*$"
    rf"|(?:{_BARE_MAGICS}) +(?![-+*/]?=)[^ (])"
)
_DEFINING = (
    ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom | ast.Assign
    | ast.AnnAssign
)  # fmt: skip


@dataclasses.dataclass(eq=False)
class ParsedFile:
    """One parsed Python file or notebook, with the findings from parsing it."""

    path: pathlib.Path
    cells: dict[int, ast.Module] = dataclasses.field(default_factory=dict)
    """The syntax trees by cell number. A Python file is one cell, numbered 0."""
    findings: list[Finding] = dataclasses.field(default_factory=list)
    texts: dict[int, str] = dataclasses.field(default_factory=dict)
    """The code by cell number, as it was written."""
    is_installed: bool = False
    """Whether it is part of a library that the project imports."""

    @property
    def lines(self) -> int:
        """How many lines of code it has."""
        return sum(len(text.splitlines()) for text in self.texts.values())

    @functools.cached_property
    def tests_its_name(self) -> bool:
        """Whether it has the test `__name__ == "__main__"` at its top level."""
        return any(isinstance(x, ast.If) and main_test(x.test) for x in self._statements)

    @functools.cached_property
    def is_program(self) -> bool:
        """Whether it is written to be run. A library ends in a definition, and a script in work."""
        is_library = not self._statements or isinstance(self._statements[-1], _DEFINING)
        return self.tests_its_name or not is_library

    @functools.cached_property
    def futures(self) -> set[str]:
        """What it imports from `__future__`."""
        imports = (x for x in self._statements if isinstance(x, ast.ImportFrom))
        return {alias.name for x in imports if x.module == "__future__" for alias in x.names}

    @functools.cached_property
    def changing_globals(self) -> set[str]:
        """The variables that its functions may assign, through `global` or `nonlocal`."""
        lists = re.findall(
            r"\b(?:global|nonlocal)[ \t]+([\w, \t]+)", "\n".join(self.texts.values())
        )
        return set(re.findall(r"\w+", " ".join(lists)))

    @property
    def _statements(self) -> list[ast.stmt]:
        return [statement for module in self.cells.values() for statement in module.body]

    @property
    def is_notebook(self) -> bool:
        """Whether it is a Jupyter notebook, judged by its suffix."""
        return self.path.suffix.lower() == _NOTEBOOK

    def line_at(self, place: Place) -> str:
        """Returns the text of one of its lines, or "" if it could not be read."""
        lines = self.texts.get(place.cell, "").split("\n")
        return lines[place.line - 1] if place.line <= len(lines) else ""

    def place(self, cell: int, line: int | None) -> Place:
        """Returns the place of a line in this file. An unknown line counts as the first."""
        return Place(str(self.path), cell, line or 1)


def main_test(test: ast.expr) -> bool:
    """Returns whether an expression is `__name__ == "__main__"`, either way round."""
    match test:
        case ast.Compare(left, [ast.Eq() | ast.Is() | ast.In()], [right]):
            return any(isinstance(x, ast.Name) and x.id == "__name__" for x in (left, right))
    return False


def find(paths: Sequence[str]) -> list[pathlib.Path]:
    """Returns each file that is named, whatever its suffix, and the code in each folder.

    It skips hidden files and virtual environments. Raises UsageError if a path is missing, or if
    there is nothing to scan.
    """
    found: dict[str, pathlib.Path] = {}
    for given in paths:
        path = pathlib.Path(given).expanduser()
        if not path.exists():
            raise UsageError(f"{given} does not exist. Give Python files, notebooks or folders.")
        files = _files_in(path) if path.is_dir() else [path]
        for each in files:
            found.setdefault(os.path.realpath(each), each)
    if not found:
        raise UsageError(f"There is no Python file or notebook in {', '.join(paths)}.")
    return list(found.values())


def _files_in(root: pathlib.Path) -> Iterator[pathlib.Path]:
    for folder, inner, names in os.walk(root):
        inner[:] = sorted(x for x in inner if _is_the_users(pathlib.Path(folder, x)))
        for name in sorted(names):
            if name.lower().endswith((".py", ".pyw", _NOTEBOOK)) and name[0] != ".":
                yield pathlib.Path(folder, name)


def _is_the_users(folder: pathlib.Path) -> bool:
    is_environment = any(os.path.exists(folder / mark) for mark in _MARKS_OF_AN_ENVIRONMENT)
    return not (folder.name[0] == "." or folder.name in _NOT_THE_USERS or is_environment)


def read(path: pathlib.Path) -> ParsedFile:
    """Parses a file. What cannot be read or parsed becomes one of its findings."""
    source = ParsedFile(path)
    try:
        if source.is_notebook:
            texts = dict(_code_cells(json.loads(path.read_bytes())))
        else:
            with tokenize.open(path) as file:
                texts = {0: file.read()}
    except (OSError, SyntaxError, ValueError, LookupError, TypeError, AttributeError) as error:
        kind = "a notebook" if source.is_notebook else "Python"
        problem = f"It cannot be read as {kind}: {error}."
        if isinstance(error, OSError):
            fix = "Allow access to it, or leave it out."
        elif source.is_notebook:
            fix = "Save it from Jupyter again."
        else:
            fix = "Save it as UTF-8."
        source.findings += [Finding(source.place(0, 1), BLOCKER, "unreadable", "", problem, fix)]
        return source
    source.texts = texts
    for cell, text in texts.items():
        _parse_cell(source, cell, _without_magics(source, cell, text) if cell else text)
    return source


def _code_cells(notebook: Any) -> Iterator[tuple[int, str]]:
    """Yields the number and text of each code cell, if the notebook is in Python."""
    about = notebook.get("metadata") or {}
    kernel, info = (about.get(key) or {} for key in ("kernelspec", "language_info"))
    if "python" not in (kernel.get("language") or info.get("name") or "python").lower():
        return
    sheets = notebook.get("worksheets", [notebook])  # As before version 4 of the format.
    for number, cell in enumerate((x for sheet in sheets for x in sheet["cells"]), 1):
        if cell["cell_type"] == "code":
            yield number, "".join(cell.get("source", cell.get("input", ""))).replace("\r\n", "\n")


def _without_magics(source: ParsedFile, cell: int, text: str) -> str:
    """Returns a cell as plain Python, without IPython's syntax. Lines keep their numbers."""
    first_code_line = re.sub(r"^(\s*#.*)*\s*", "", text).partition("\n")[0]
    if first_code_line.startswith("%%") and not _CELL_OF_PYTHON.match(first_code_line):
        return ""
    if first_code_line.startswith(">>>"):
        text = _PROMPT.sub("", text)
    text = _TIMED.sub(r"\1", text)
    margin = re.match(r"(?:[ \t]*\n)*([ \t]*)", text)
    lines = [line.removeprefix(margin[1] if margin else "") for line in text.split("\n")]
    continues_a_magic = False
    for index, line in enumerate(lines):
        match = _FOR_IPYTHON.match(line)
        if continues_a_magic:
            lines[index] = ""
        elif match and not _is_unfinished("\n".join(lines[:index])):
            lines[index] = f"{match[1]}pass"
        else:
            continue
        continues_a_magic = line.endswith("\\")
        is_installed = any("estimator_kit.install" in each for each in source.texts.values())
        if line.lstrip().startswith("%tensorflow_version") and not is_installed:
            place, name = source.place(cell, index + 1), "%tensorflow_version"
            fix = "Call estimator_kit.install(tf1=True) for 1.x, and else install()."
            problem = f"{name} was Colab's, and is gone."
            source.findings.append(Finding(place, NOTE, "notebook", name, problem, fix))
    return "\n".join(lines)


def _is_unfinished(code: str) -> bool:
    """Whether the next line would continue a string or an expression, where `%` is Python's."""
    if any(code.count(quote * 3) % 2 for quote in "'\""):
        return True
    code = syntax.rewritten(code)[0]
    return sum(map(code.count, "([{")) > sum(map(code.count, ")]}")) or code.endswith("\\")


def _parse_cell(source: ParsedFile, cell: int, text: str) -> None:
    """Adds a cell's syntax tree to `source`. If it does not parse, tries it as Python 2."""
    try:
        source.cells[cell] = _parse(text)
        return
    except SyntaxError as error:
        failure = error
    code, forms = syntax.rewritten(text)
    if isinstance(failure, TabError):
        forms.append((failure.lineno or 1, syntax.TABS))
    elif "unicodeescape" in failure.msg:
        forms.append((failure.lineno or 1, syntax.ESCAPE))
    for line, form in forms:
        problem = f"This is Python 2's syntax: {form.name}."
        source.findings += [
            Finding(source.place(cell, line), BLOCKER, "python2", form.name, problem, form.fix)
        ]
    try:
        source.cells[cell] = _parse(code)
        if forms:
            return
        fix = "Mend the line."
    except SyntaxError as error:
        if forms:
            failure = error
        fix = f"Mend it and scan again, as the rest of the {'cell' if cell else 'file'} is unread."
    problem = f"Python cannot parse this: {failure.msg}."
    place = source.place(cell, failure.lineno)
    source.findings += [Finding(place, BLOCKER, "syntax", "", problem, fix)]


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except (ValueError, RecursionError, MemoryError) as error:  # A null byte, or deep nesting.
            raise SyntaxError(str(error)) from None
