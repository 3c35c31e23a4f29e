"""Describes the public names, arguments and flags of whichever estimator-kit is installed."""

import contextlib
import importlib
import inspect
import io
import pathlib
import re
import subprocess

import numpy as np

import input_fns
from estimator_kit import __main__ as console_script

PACKAGES = [
    "estimator_kit",
    "input_fns",
    "model_fns",
    "model_fns.networks",
    "model_fns.optimizers",
    "model_fns.schedules",
]
# These pages describe the inside of the project, which may change freely.
INTERNAL_PAGES = ("docs/architecture.md", "docs/patches.md")
# The docs promise these of objects whose classes have no public name.
DOCUMENTED = {
    "source": ["name", "num_examples", "classes", "skipped", "truncated"],
    "input_fn": ["num_examples", "serving_input_receiver_fn", "__call__"],
}


def names():
    """Returns each function's arguments as text, a constant's value, and None for the rest."""
    found = {}
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            found[f"{package.__name__}.{name}"] = getattr(package, name)
    for name, value in list(found.items()):
        if inspect.isclass(value) and not issubclass(value, Exception):
            members = inspect.getmembers(value, lambda x: callable(x) or isinstance(x, property))
            found |= {f"{name}.{key}": x for key, x in members if not key.startswith("_")}
    source = input_fns.open_source(np.zeros((2, 2)))
    objects = {"source": source, "input_fn": input_fns.input_fn_builder(source, training=True)}
    for role, members in DOCUMENTED.items():
        found |= {f"{role}.{name}": getattr(objects[role], name) for name in members}
    return {name: _described(name, x) for name, x in found.items()}


def shown_by_the_docs(described, commit):
    """Returns those of the names that stand in the code of a release's docs."""
    listed = _git("ls-tree", "-r", "--name-only", commit, "README.md", "docs").split()
    pages = [path for path in listed if path.endswith(".md") and path not in INTERNAL_PAGES]
    text = _git("show", *(f"{commit}:{path}" for path in pages))
    # A name follows a dot or opens a span of code. With a dash after it, it is a part of a flag.
    known = {*re.findall(r"(?:[.`]|def |import )(\w+)(?![\w-])", text), *DOCUMENTED, "__call__"}
    known |= {part for package in PACKAGES for part in package.split(".")}
    return {name: x for name, x in described.items() if known.issuperset(name.split("."))}


def flags():
    found = {}
    for name, command in vars(console_script)["_COMMANDS"].items():
        with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
            command.main(["--help"])
        found[name] = sorted(set(re.findall(r"^  (--[\w-]+)", text.getvalue(), re.MULTILINE)))
    return found


def _described(name, value):
    if name.endswith("_KEY"):
        return value
    if not callable(value) or name in ("estimator_kit.UsageError", "model_fns.Head"):
        return None
    return [
        ("*" if each.kind == each.KEYWORD_ONLY else "") + str(each.replace(annotation=each.empty))
        for each in inspect.signature(value).parameters.values()
    ]


def _git(*arguments):
    root = pathlib.Path(__file__).parents[2]
    return subprocess.check_output(["git", *arguments], cwd=root, text=True)
