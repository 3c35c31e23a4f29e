"""Each package's docstring leads a newcomer to all of its files."""

import ast
import pathlib
import re

import pytest

ROOT = pathlib.Path(__file__).parent.parent
PACKAGES = sorted(
    path.parent.relative_to(ROOT)
    for top in ("estimator_kit", "input_fns", "model_fns")
    for path in (ROOT / top).rglob("__init__.py")
)


@pytest.mark.parametrize("package", PACKAGES, ids=str)
def test_the_docstring_names_every_file(package):
    folder = ROOT / package
    docstring = ast.get_docstring(ast.parse((folder / "__init__.py").read_text()))
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`", docstring))))
    modules = {path.stem for path in folder.glob("*.py")} - {"__init__"}
    subpackages = {path.parent.name for path in folder.glob("*/__init__.py")}
    assert (modules | subpackages) - named == set()
