"""What a side has measured: facts in one JSON file, and arrays beside it. Imports no TensorFlow.

`estimator_kit.comparison.outcome` describes the facts.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Mapping, NoReturn

from . import arrays
from .side_settings import SideSettings

OUTCOME = "outcome.json"
FORKED = "forked"
"""A folder that shows that a process which the script has forked made calls too."""


class Record:
    """This side's measurements, and on the new side the old side's too."""

    def __init__(self, settings: SideSettings) -> None:
        self.settings = settings
        self.is_old = settings.folder == settings.old_folder
        self.facts: dict[str, Any] = {"calls": []}
        self.old_facts = self.facts
        self.unfinished = contextlib.ExitStack()
        """Closes the predictions that the script has not read to their end."""
        self._process = os.getpid()
        if not self.is_old:
            with open(os.path.join(settings.old_folder, OUTCOME)) as file:
                self.old_facts = json.load(file)

    def leave_to_the_parent_if_forked(self) -> None:
        """Has a forked process take its few steps in a folder that nobody reads."""
        folder = os.path.join(self.settings.folder, FORKED, str(os.getpid()))
        if os.getpid() != self._process:
            os.makedirs(folder)
            self.settings = self.settings._replace(folder=folder, old_folder=folder, last_call=None)
            self.is_old, self.old_facts, self._process = True, self.facts, os.getpid()

    def next_call(self, name: str, number: int | None = None) -> Call:
        """Starts the record of a call. Calls are numbered from 1, in the order that they begin."""
        facts = {"name": name, "number": number or len(self.facts["calls"]) + 1}
        self.facts["calls"].append(facts)
        twins = (x for x in self.old_facts["calls"] if x["number"] == facts["number"])
        return Call(self, facts, next(twins, {}))

    def save(self) -> None:
        """Writes the facts so far. A process that the script has forked writes none."""
        if os.getpid() == self._process:
            path = os.path.join(self.settings.folder, OUTCOME)
            with open(f"{path}.part", "w") as file:
                json.dump(self.facts, file)
            os.replace(f"{path}.part", path)

    def end_script(self, **facts: Any) -> NoReturn:
        """Notes why the script ends here, and raises SystemExit so that it can clean up.

        A script that catches that and calls again is ended outright.
        """
        if self.facts.get("was_ended"):
            os._exit(0)
        self.facts.update(facts, was_ended=True)
        self.save()
        raise SystemExit(0)


class Call:
    """The record of one call of an Estimator, and that of the old side's call of that number."""

    def __init__(self, record: Record, facts: dict[str, Any], old_facts: dict[str, Any]) -> None:
        self.record = record
        self.settings = record.settings
        self.is_old = record.is_old
        self.facts = facts
        self.old_facts = old_facts

    def write(self, name: str, values: Mapping[str, Any]) -> None:
        """Stores named arrays, such as those of "input-1"."""
        arrays.write(self.settings.folder, file_of(self.facts["number"], name), values)

    def read_old(self, name: str) -> dict[str, Any] | None:
        """Returns the arrays that the old side has stored, or None if it did not get so far."""
        file = file_of(self.facts["number"], name)
        if not os.path.exists(f"{self.settings.old_folder}/{file}.npz"):
            return None
        return arrays.read(self.settings.old_folder, file)


def file_of(number: int, name: str) -> str:
    """Returns the name under which a call's arrays, or its export, are stored."""
    return f"call-{number}-{name}"


def kind_and_message(error: Exception) -> list[str]:
    """Describes an exception as the outcome holds it."""
    return [type(error).__name__, str(error)]


def dtype_and_shape(tensor: Any) -> list[Any]:
    """Describes a tensor or a variable. A size, or the whole shape, is None if it is unknown."""
    shape = tensor.shape
    return [tensor.dtype.base_dtype.name, None if shape.rank is None else shape.as_list()]
