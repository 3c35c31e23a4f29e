"""Declares one option, and reads its value from Python or from text."""

import dataclasses
import decimal
import math
import numbers
import os
import re
import typing
from collections.abc import Collection, Iterable
from typing import Any

from estimator_kit.config.options.params import Params
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.lists import split_commas
from estimator_kit.contract.wording import flag

_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_ACCEPTED = {bool: bool, int: numbers.Integral, float: numbers.Real, str: str}
_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_LARGEST_INTEGER = 2**63 - 1


class CommaList(tuple[Any, ...]):
    """A tuple whose `str` is the text that it was read from. Users' functions get that text."""

    text: str

    def __new__(cls, items: Iterable[Any], text: str | None = None) -> Any:
        """Makes the tuple. Without `text`, the result is a plain one."""
        if text is None:  # `dataclasses.asdict` asks so, and its result should be plain.
            return tuple(items)
        made = super().__new__(cls, items)
        made.text = text
        return made

    def __reduce__(self) -> Any:
        return CommaList, (tuple(self), self.text)

    def __str__(self) -> str:
        return self.text


@dataclasses.dataclass(frozen=True)
class Option:
    """The declaration of one setting: its default, its help and the rules for its value."""

    default: Any
    metavar: str
    help: str
    """Markdown, for the docs. `--help` shows it without the markup."""
    minimum: int | None = None
    _: dataclasses.KW_ONLY
    unset: str = ""
    """What the default None stands for."""
    choices: Collection[str] = ()
    separators: str = ""
    """What may stand between a list's numbers, besides commas and spaces."""
    word: str | None = None
    """A word that may stand in place of a list of numbers."""
    needs: str = ""
    """Another option, or any of several, without which this one means nothing."""
    instead_of: str | None = None
    """Another option that says the same in another way."""
    argument: str | None = None
    """The keyword under which its group's part, such as the optimizer, receives it."""
    by_label: bool = False
    """Whether it may also hold a choice for each label, as in `click=binary,price=regression`."""
    remembered: bool = True
    """Whether later commands on a model directory take it from the run's config.yaml."""
    gives_way: bool = False
    """Whether a setting of the user's own may have its name, as programs did before it existed."""
    name: str = ""
    annotation: Any = None

    @property
    def is_list(self) -> bool:
        """Whether the value is a tuple."""
        return typing.get_origin(self._type) is tuple

    @property
    def takes_list(self) -> bool:
        """Whether a list may be given.

        Data stays text, as only the file system can tell whether a comma is part of a name.
        """
        return self.is_list or self.metavar == "DATA"

    @property
    def kind(self) -> type:
        """The type of the value, or of a list's items."""
        return typing.get_args(self._type)[0] if self.is_list else self._type

    @property
    def _type(self) -> Any:
        return (typing.get_args(self.annotation) or [self.annotation])[0]

    def from_text(self, text: str) -> Any:
        """Reads a value as people type it, in a flag or a config file."""
        # How job launchers spell a null. For a path, "None" could be a name.
        if self.default is None and (text == "" or (text == "None" and self.metavar != "DATA")):
            return None
        word = text.strip().lower()
        if self.kind is bool and word in (*_TRUE, *_FALSE):
            return word in _TRUE
        is_number = self.kind in (int, float) and not self.is_list
        return self.from_python(_number(text, self.kind) if is_number else text)

    def from_python(self, value: Any) -> Any:
        """Returns the value in the option's own type, or raises UsageError."""
        if (value is None and self.default is None) or isinstance(value, CommaList):
            return value
        if self.kind is Params:
            return Params(value) or None
        value = _fspath(value)
        kind, name = self.kind, flag(self.name)
        if isinstance(value, str) and not value:
            raise UsageError(f"{name} must not be empty.")
        if self.is_list or (self.takes_list and isinstance(value, list | tuple)):
            items = self._list(value)
            return items if self.is_list or not items else str(items)
        is_bool_for_a_number = isinstance(value, bool) and kind is not bool
        if not isinstance(value, _ACCEPTED[kind]) or is_bool_for_a_number:
            raise UsageError(f"{name} must be {_DESCRIPTIONS[kind]}, not {value!r}.")
        value = kind(value)
        if self.minimum is not None and value < self.minimum:
            raise UsageError(f"{name} must be at least {self.minimum}, not {value}.")
        if self.minimum is not None and (value > _LARGEST_INTEGER or math.isnan(value)):
            raise UsageError(f"{name} is out of range: {value}.")
        return os.path.expanduser(value) if self.metavar == "DIR" else value

    def check(self, options: Any) -> None:
        """Refuses a value that the kit cannot use, though a user's own function might."""
        value, name = getattr(options, self.name), flag(self.name)
        if value is None or value is False or value == (self.word,):
            return
        if self.choices:
            self._check_choice(value)
        if self.is_list and self.kind is not str and not all(map(self._is_in_range, value)):
            wanted = f"whole numbers from {self.minimum} up" if self.kind is int else "numbers"
            raise UsageError(f"{name} takes {wanted}, as in {self.metavar}, not {str(value)!r}.")
        needed = self.needs.split()
        if needed and not any(getattr(options, x) for x in needed):
            raise UsageError(f"{name} needs {' or '.join(map(flag, needed))}.")
        if self.instead_of and getattr(options, self.instead_of):
            raise UsageError(f"Give {flag(self.instead_of)} or {name}, not both.")

    def _check_choice(self, value: str) -> None:
        takes_own = "module:attr" in self.metavar
        chosen = [value]
        if self.by_label and "=" in value:
            chosen = [item.rpartition("=")[2].strip() for item in split_commas(value)]
        for each in chosen:
            if each not in self.choices and not (takes_own and ":" in each):
                names = [*self.choices, "or module:attr"] if takes_own else self.choices
                raise UsageError(
                    f"{flag(self.name)} has no choice {each!r}. Use one of {', '.join(names)}."
                )

    def _is_in_range(self, item: Any) -> bool:
        return not isinstance(item, str) and (self.minimum is None or item >= self.minimum)

    def _list(self, value: Any) -> CommaList | None:
        """Reads a list from text or from items.

        An item that is no number stays text, for `check` to refuse.
        """
        if isinstance(value, str) and self.kind is str:
            words = split_commas(value)
        elif isinstance(value, str):  # Job launchers print a list as [1, 2].
            words = re.findall(rf"[^][,\s{self.separators}]+", value)
        else:
            given = list(map(_fspath, value)) if isinstance(value, Iterable) else [value]
            if not all(isinstance(each, str | numbers.Real) for each in given):
                raise UsageError(f"{flag(self.name)} must be text or a list of it, not {value!r}.")
            words = [str(each).strip() for each in given]
        text = value if isinstance(value, str) else ",".join(words)
        items = words if self.kind is str else [_number(each, self.kind) for each in words]
        return CommaList(items, text) if text else None


def option(default: Any, metavar: str, help: str, minimum: int | None = None, **more: Any) -> Any:
    """Returns the dataclass field for an `Option`."""
    declared = Option(default, metavar, help, minimum, **more)
    return dataclasses.field(default=default, metadata={"option": declared})


def options_in(group: Any) -> dict[str, Option]:
    """Returns a group's options by name, each with the name and type of its field."""
    return {
        field.name: dataclasses.replace(
            field.metadata["option"], name=field.name, annotation=field.type
        )
        for field in dataclasses.fields(group)
    }


def _fspath(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _number(text: str, kind: type) -> Any:
    """Accepts 1e3 and 1000.0 as whole numbers. Returns text that is no number as it is."""
    try:
        number = decimal.Decimal(text)
    except decimal.InvalidOperation:
        return text
    if not number.is_finite() or number.adjusted() > 30:
        return text
    if kind is int:
        return int(number) if number == int(number) else text
    return float(number)
