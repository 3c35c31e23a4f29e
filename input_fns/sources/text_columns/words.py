"""Reads a column's cells as running text, or as lists of words."""

import ast
import json
import re

import pyarrow as pa

from input_fns.sources.tables import cells

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
# As Python, JSON and NumPy print them.
_LIST = re.compile(rf"\s*\[\s*(?:(?:{_QUOTED})[\s,]*)*\]\s*")


def texts_in(column: pa.Array) -> list[str]:
    """Returns each cell as running text. A list's items are joined by spaces."""
    return [each.replace(cells.ITEM_END, " ") for each in cells.as_text(column).to_pylist()]


def words_in(column: pa.Array) -> list[list[str]]:
    """Returns each cell's words.

    Takes a list's items as they are, and splits other text at white space.
    """
    return list(map(_words, cells.as_text(column).to_pylist()))


def _words(cell: str) -> list[str]:
    if cell.endswith(cells.ITEM_END):
        return cell.split(cells.ITEM_END)[:-1]
    if _LIST.fullmatch(cell):
        return list(map(_unquoted, re.findall(_QUOTED, cell)))
    return cell.split()


def _unquoted(item: str) -> str:
    """Returns the word in a quoted item of a printed list, with its escapes undone."""
    if "\\" not in item:
        return item[1:-1]
    try:
        word = json.loads(item) if item[0] == '"' else ast.literal_eval(item)
    except (ValueError, SyntaxError):
        return item[1:-1]
    return str(word.encode(errors="replace").decode())
