"""Writes the API reference from the public names' signatures and docstrings."""

import importlib
import inspect

PACKAGES = (
    "estimator_kit",
    "input_fns",
    "model_fns",
    "model_fns.networks",
    "model_fns.optimizers",
    "model_fns.schedules",
)
# The members of public classes that are public too.
MEMBERS = {
    "Head": ("num_outputs", "losses", "weights", "predictions", "sums", "metrics"),
    "Predictor": ("__call__", "path", "state", "reload", "reset"),
}
HEADINGS = {"Args:": "Arguments:", "Attributes:": "Attributes:", "Raises:": "Raises:"}
SHORT_SIGNATURES = {"Options": "(**settings)", "Head": "", "UsageError": ""}


def sections():
    for package in map(importlib.import_module, PACKAGES):
        yield f"## `{package.__name__}`"
        for name in package.__all__:
            value = getattr(package, name)
            if isinstance(value, str):
                yield f'### `{name}`\n\nThe name of the feature `"{value}"`.'
            elif not inspect.ismodule(value):
                yield from entry(name, value)
                for member in MEMBERS.get(name, ()):
                    yield from entry(f"{name}.{member}", getattr(value, member))


def entry(name, value):
    yield f"### `{name}`"
    if callable(value):
        arguments = SHORT_SIGNATURES[name] if name in SHORT_SIGNATURES else signature(value)
        if arguments:
            yield f"```text\n{name}{arguments}\n```"
    yield as_markdown(inspect.getdoc(value))


def signature(function):
    """Returns the arguments without their types, and with a default function by its name."""
    parameters = []
    for each in inspect.signature(function).parameters.values():
        default = each.default
        if inspect.isfunction(default):
            default = Name(default.__name__)
        if each.name != "self":
            parameters.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(parameters))


class Name(str):
    def __repr__(self):
        return self


def as_markdown(docstring):
    """Turns the items under a heading such as `Args:` into a list."""
    lines, is_in_a_list = [], False
    for line in docstring.splitlines():
        if line in HEADINGS:
            is_in_a_list = True
            lines += [HEADINGS[line], ""]
        elif not line.startswith(" "):
            is_in_a_list = False
            lines.append(line)
        elif is_in_a_list and not line.startswith("     "):
            name, _, meaning = line.strip().partition(":")
            lines.append(f"- `{name}`:{meaning}")
        else:
            lines.append(f"  {line.strip()}" if is_in_a_list else line)
    return "\n".join(lines)
