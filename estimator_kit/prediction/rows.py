"""Writes batches of columns as JSON Lines or CSV."""

import base64
import codecs
import csv
import io
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.labels import classes_by_prefix

_MOST_COLUMNS = 1000
_LONGEST_NUMBER = 400
_BY_CLASS = ("probabilities", "logits")

_FORMULA = re.compile(r"\s*[=+\-@#\uff1d\uff0b\uff0d\uff20]|['\t\r\n]")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}(?![a-z])"
_NUMBER_OR_DATE = re.compile(
    rf"(?=.*\d)([\d\s.,:/%()$€£¥+-]|(?<=\d)e|{_MONTH}|[ap]m)+", re.IGNORECASE | re.DOTALL
)
_SAFE_NUMBER = re.compile(
    r"(?=[\d.-]{1,16}$)(0|-?[1-9]\d{0,14}|-?(0|[1-9]\d*)\.\d*[1-9])", re.ASCII
)


class JsonRows:
    """Writes JSON Lines to a binary file, with one object for each example."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def write(self, columns: Mapping[str, Any]) -> None:
        """Writes one batch. Each column has a value for each example."""
        rows = zip(*map(_plain, columns.values()), strict=True)
        lines = (_json(dict(zip(columns, row, strict=True))) + "\n" for row in rows)
        self._file.write("".join(lines).encode())


class CsvRows:
    """Writes CSV that a spreadsheet opens safely.

    Gives each element of a short vector a column, and writes anything larger as JSON.
    """

    def __init__(
        self, file: Any, classes: Sequence[str] | Mapping[str, Sequence[str]] | None, marked: bool
    ) -> None:
        """With `marked`, it starts with a byte order mark, by which Excel knows UTF-8."""
        self._file = file
        self._classes = {
            prefix + output: names
            for prefix, names in classes_by_prefix(classes).items()
            for output in _BY_CLASS
        }
        self._header: list[str] | None = None
        if marked:
            file.write(codecs.BOM_UTF8)

    def write(self, columns: Mapping[str, Any]) -> None:
        """Writes one batch, and before the first one the header."""
        flat = [each for name, values in columns.items() for each in self._spread(name, values)]
        header, text = [name for name, _ in flat], io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        if self._header is None:
            self._header = header
            writer.writerow(map(_cell, header))
        elif header != self._header:
            raise UsageError("The predictions vary in size, so they fit no CSV. Write JSON Lines.")
        writer.writerows(zip(*(map(_cell, _plain(values)) for _, values in flat), strict=True))
        self._file.write(text.getvalue().encode())

    def _spread(self, name: str, values: Any) -> list[tuple[str, Any]]:
        """Returns the named CSV columns of one output: several if it is a short vector."""
        is_matrix = isinstance(values, np.ndarray) and values.ndim == 2
        if not is_matrix or values.shape[1] > _MOST_COLUMNS:
            return [(name, values)]
        width = values.shape[1]
        if width == 1:
            return [(name, values[:, 0])]
        classes = self._classes.get(name, ())
        labels = classes if len(classes) == width else range(width)
        return [(f"{name}/{label}", column) for label, column in zip(labels, values.T, strict=True)]


def _plain(values: Any) -> Any:
    """Returns what JSON can hold. A float32 gets the fewest digits that tell it apart."""
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "biu":
            return values.tolist()
        if values.dtype.kind == "c":
            return _plain(np.stack([values.real, values.imag], axis=-1))
        if values.dtype.kind in "OSU":
            return _plain(values.tolist())
        floats = (
            values if values.dtype == np.float64 else np.float32(values).astype(str).astype(float)
        )
        numbers = floats.astype(object)
        numbers[~np.isfinite(floats)] = None
        return numbers.tolist()
    if isinstance(values, list | tuple):
        return list(map(_plain, values))
    if isinstance(values, bytes):
        try:
            return values.decode()
        except UnicodeDecodeError:
            return {"b64": base64.b64encode(values).decode()}
    return None if isinstance(values, float) and not math.isfinite(values) else values


def _json(value: Any) -> str:
    # Some readers take these three for the end of a line.
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _cell(value: Any) -> Any:
    """Returns a value as a CSV cell.

    An apostrophe keeps a spreadsheet from running text, or turning it into a number or date.
    """
    if isinstance(value, list | dict):
        return _json(value)
    if isinstance(value, int) and abs(value) >= 10**15:  # A spreadsheet keeps 15 digits.
        value = str(value)
    if not isinstance(value, str) or _SAFE_NUMBER.fullmatch(value):
        return value
    is_number = len(value) <= _LONGEST_NUMBER and _NUMBER_OR_DATE.fullmatch(value)
    return f"'{value}" if is_number or _FORMULA.match(value) else value
