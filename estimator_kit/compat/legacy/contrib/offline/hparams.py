"""`tf.contrib.training.HParams`: typed hyperparameters that a string or JSON can override."""

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any, NoReturn

from estimator_kit.compat.legacy.originals import loader

_NEEDS_THE_ORIGINAL = loader.needs_download("The proto of HParams")

_ASSIGNMENT = re.compile(
    r"\s*(?P<name>[A-Za-z][\w.]*)(?:\[\s*(?P<index>\d+)\s*\])?\s*=\s*"
    r"(?:\[(?P<items>[^\]]*)\]|(?P<text>[^,\[]*))(?:,\s*|$)"
)
_KINDS: tuple[tuple[Any, Any], ...] = (
    (bool, bool),
    (int, numbers.Integral),
    (float, numbers.Real),
    (str | bytes, str | bytes),
)


def parse_values(
    values: str, type_map: Mapping[str, type], ignore_unknown: bool = False
) -> dict[str, Any]:
    """Parses `a=1,b=[2,3],c[0]=4`. The last form gives a dict from index to value."""
    parsed: dict[str, Any] = {}
    position = 0
    while position < len(values):
        match = _ASSIGNMENT.match(values, position)
        if not match:
            raise ValueError(f"Expected name=value at {values[position:]!r}.")
        position, name = match.end(), match["name"]
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ValueError(f"Unknown hyperparameter {name}. There are: {', '.join(type_map)}.")
        if match["items"] is None:
            value = _parse(name, type_map[name], match["text"])
        elif match["index"] is None:
            items = match["items"].replace(",", " ").split()
            value = [_parse(name, type_map[name], item) for item in items]
        else:
            raise ValueError(f"An element of {name} cannot be a list.")
        place: Any = parsed
        key: Any = name
        if match["index"] is not None:
            place, key = parsed.setdefault(name, {}), int(match["index"])
        if not isinstance(place, dict) or key in place:
            raise ValueError(f"{name} is assigned twice in {values!r}.")
        place[key] = value
    return parsed


def _parse(name: str, kind: type, text: str) -> Any:
    try:
        if kind is bool:
            words = {"true": True, "True": True, "false": False, "False": False}
            return words[text] if text in words else bool(int(text))
        return kind(text)
    except ValueError:
        raise ValueError(
            f"The hyperparameter {name} takes {kind.__name__}, not {text!r}."
        ) from None


def _converted(name: str, kind: type, value: Any) -> Any:
    """Returns a value in its hyperparameter's type. Only an int may change, to a float."""
    if kind is type(None):
        return value
    for family, accepted in _KINDS:
        if issubclass(kind, family):
            if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
                raise ValueError(f"The hyperparameter {name} takes {kind.__name__}, not {value!r}.")
            return value if isinstance(value, str | bytes) else kind(value)
    return value


class HParams:
    """Holds hyperparameters as attributes. Each keeps the type of its first value."""

    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError(_NEEDS_THE_ORIGINAL)
        # Subclasses and utilities in the wild read these two by name.
        self._hparam_types: dict[str, tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def to_proto(self, export_scope: Any = None) -> NoReturn:
        """Refuses, as the proto comes only with the originals."""
        raise NotImplementedError(_NEEDS_THE_ORIGINAL)

    def add_hparam(self, name: str, value: Any) -> None:
        """Adds a hyperparameter, whose type is that of `value` or of its first item."""
        if getattr(self, name, None) is not None:
            raise ValueError(f"The hyperparameter name {name} is taken.")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"The list {name} is empty, so the type of its items is unknown.")
        self._hparam_types[name] = (type(value[0] if is_list else value), is_list)
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        """Changes a hyperparameter. Raises ValueError for a value of another type."""
        kind, is_list = self._hparam_types[name]
        if isinstance(value, list) != is_list:
            raise ValueError(f"The hyperparameter {name} takes {'a' if is_list else 'no'} list.")
        if is_list:
            setattr(self, name, [_converted(name, kind, item) for item in value])
        else:
            setattr(self, name, _converted(name, kind, value))

    def del_hparam(self, name: str) -> None:
        """Removes a hyperparameter, if there is one of that name."""
        if name in self._hparam_types:
            del self._hparam_types[name]
            delattr(self, name)

    def parse(self, values: str) -> "HParams":
        """Overrides values from text such as `a=1,b=[2,3]`, and returns this object."""
        kinds = {name: kind for name, (kind, _) in self._hparam_types.items()}
        return self.override_from_dict(parse_values(values, kinds))

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> "HParams":
        """Sets each of these hyperparameters, and returns this object."""
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    def set_from_map(self, values_map: Mapping[str, Any]) -> "HParams":
        """Does what `override_from_dict` does, under its older name."""
        return self.override_from_dict(values_map)

    def parse_json(self, values_json: str) -> "HParams":
        """Overrides values from a JSON object, and returns this object."""
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent: Any = None, separators: Any = None, sort_keys: bool = False) -> str:
        """Returns the values as a JSON object."""
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> dict[str, Any]:
        """Returns the values by name."""
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        """Returns a hyperparameter's value, or `default` if there is none of that name."""
        return getattr(self, key) if key in self else default

    def set_model_structure(self, model_structure: Any) -> None:
        """Stores any object beside the hyperparameters."""
        self._model_structure = model_structure

    def get_model_structure(self) -> Any:
        """Returns what `set_model_structure` or the constructor has stored."""
        return self._model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in sorted(self.values().items()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"
