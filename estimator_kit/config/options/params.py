"""The user's own settings, which `--params=width=64,depth=2` adds to `params`."""

import json
import numbers
import re
from collections.abc import Iterator, Mapping
from typing import Any

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import flag

_EXAMPLE = "width=64,layers=[64,32],name=first"
_WORDS = {"true": True, "false": False, "none": None, "null": None}
# With a leading zero, as in a postcode, digits stay text.
_WHOLE_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]*)")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|-?Infinity")
# What stands between two commas. A comma in quotes or brackets belongs to its item.
_QUOTED = r'"(?:[^"\\]|\\.)*"' + "|'[^']*'"
_ITEM = re.compile(rf"(?:{_QUOTED}|\[(?:{_QUOTED}|[^]'\"])*\]|[^,])+")
# A value in which another setting follows, as in `a=1 b=2`.
_RUN_TOGETHER = re.compile(r"""[^"'\[]*[ ;][\w-]+=.*""")


class Params(Mapping[str, Any]):
    """An unchanging mapping from a name to a number, a switch, text, None or a list of those.

    Its `str` is the text that `--params` takes for it.
    """

    def __init__(self, given: str | Mapping[str, Any]) -> None:
        if not isinstance(given, str | Mapping):
            raise UsageError(f"--params must be a mapping, or text such as {_EXAMPLE}.")
        self._values: dict[str, Any] = {}
        pairs = _pairs_in(given) if isinstance(given, str) else given.items()
        for key, value in pairs:
            name = str(key).replace("-", "_")
            if not (name.isidentifier() and name[0].isalpha() and name.isascii()):
                raise UsageError(f"--params cannot name a setting {key!r}. Use letters and digits.")
            if name in self._values:
                raise UsageError(f"--params sets {name} twice. Keep one.")
            self._values[name] = _checked(name, value)

    def __getitem__(self, name: str) -> Any:
        value = self._values[name]
        return list(value) if isinstance(value, list) else value

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values))

    def __repr__(self) -> str:
        return repr(self._values)

    def __str__(self) -> str:
        return ",".join(f"{name}={_as_text(value)}" for name, value in self._values.items())


def read_value(text: str) -> Any:
    """Returns the number, switch, None or list that a text spells, or else the text."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _WHOLE_NUMBER.fullmatch(text):
        return int(text)
    if _NUMBER.fullmatch(text):
        return float(text)
    if text.startswith("[") and text.endswith("]"):
        return _read_list(text[1:-1])
    if re.fullmatch(r'"([^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"', text):
        return json.loads(text, strict=False)
    if re.fullmatch(r"'[^']*'|\"[^\"]*\"", text):
        return text[1:-1]
    return text


def read_like(declared: Any, name: str, text: str) -> Any:
    """Reads the flag of a declared setting, whose kind it keeps. A tuner may send 64.0 for 64."""
    if isinstance(declared, str):
        return text
    value = read_value(text)
    if value is None or declared is None:
        return value
    if isinstance(declared, list):
        return value if isinstance(value, list) else _read_list(text)
    if isinstance(declared, bool):
        if value not in (0, 1):
            raise UsageError(f"{flag(name)} must be true or false, not {text!r}.")
        return bool(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise UsageError(f"{flag(name)} must be a number, not {text!r}.")
    return int(value) if isinstance(declared, int) and float(value).is_integer() else float(value)


def _read_list(text: str) -> list[Any]:
    return [read_value(item) for item in _ITEM.findall(text) if item.strip()]


def _pairs_in(text: str) -> Iterator[tuple[str, Any]]:
    for item in filter(str.strip, _ITEM.findall(text)):
        name, equals, value = item.partition("=")
        if not equals or _RUN_TOGETHER.fullmatch(value):
            raise UsageError(
                f"--params takes NAME=VALUE between commas, as in {_EXAMPLE}. Put a list in "
                "brackets, and text with a comma or a space in quotes."
            )
        yield name.strip(), read_value(value)


def _checked(name: str, value: Any, may_be_a_list: bool = True) -> Any:
    """Returns a value in the plain types that a config file can hold."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real) and value == value:  # A NaN would differ from itself.
        return float(value)
    if isinstance(value, list | tuple) and may_be_a_list:
        return [_checked(name, each, may_be_a_list=False) for each in value]
    raise UsageError(f"{name} in --params must be a number, true, false, text or a list of those.")


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_text, value))}]"
    is_plain = isinstance(value, str) and re.fullmatch(r"[\w./:@+-]+", value)
    return value if is_plain and read_value(value) == value else json.dumps(value)
