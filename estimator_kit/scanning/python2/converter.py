"""Asks the converter behind `run --python2` what it cannot mend. It runs no code of the user."""

import importlib.util
from collections.abc import Iterable, Iterator

from estimator_kit.compat.legacy.python2 import conversion, imports
from estimator_kit.compat.legacy.python2.runtime import built_in, library
from estimator_kit.scanning import python2
from estimator_kit.scanning.findings import BLOCKER, Finding
from estimator_kit.scanning.python2 import idioms
from estimator_kit.scanning.sources import ParsedFile


def supplies(name: str) -> bool:
    """Returns whether converted code gets a module, function or idiom of Python 2."""
    if name in python2.MODULES:
        return importlib.util.find_spec(imports.name_today(name)) is not None
    if python2.LOST_NAMES.fullmatch(name):
        try:
            library.imported(*name.split("."))
        except ImportError:
            return False
    return name not in idioms.BUILTINS or name in built_in.BY_NAME


def failures(files: Iterable[ParsedFile]) -> Iterator[Finding]:
    """Yields a blocker for each file with Python 2's syntax that the converter cannot read."""
    for source in files:
        if not source.is_notebook and {x.kind for x in source.findings} == {python2.KIND}:
            try:
                conversion.compile_file(source.path.read_bytes(), str(source.path), False)
            except SyntaxError as error:
                problem = f"This is neither Python 2 nor Python 3: {error.msg}."
                place = source.place(0, error.lineno)
                yield Finding(place, BLOCKER, "syntax", "", problem, "Mend the line.")
