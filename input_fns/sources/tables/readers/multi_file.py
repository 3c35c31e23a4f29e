"""Opens the files of one table, and adds the columns that their folders' names hold."""

import urllib.parse
from collections.abc import Callable, Sequence

from estimator_kit.contract.errors import UsageError
from input_fns.base import selection
from input_fns.reading import paths
from input_fns.sources.tables.readers.json_lines import JsonLines
from input_fns.sources.tables.readers.table import Table

Reader = Callable[[str, Sequence[str], str | None], Table | None]
"""Takes a path, names that a header may have, and any stated encoding. An empty file gives None."""

_NULL = "__HIVE_DEFAULT_PARTITION__"


def open_all(
    read: Reader, found: Sequence[str], expected: Sequence[str], encoding: str | None
) -> list[Table]:
    """Returns a Table for each file that is not empty, with its partitions' values as columns."""
    tables = list(filter(None, (read(path, expected, encoding) for path in found)))
    if not tables:
        raise UsageError(f"{found[0]} is empty. It needs rows, and their columns' names.")
    # Spark writes no key for a null, so each file of JSON Lines gets the keys of all.
    json_tables = [table for table in tables if isinstance(table, JsonLines)]
    keys = dict.fromkeys(name for table in json_tables for name in table.names)
    partitions = [_partitions(table.path) for table in tables]
    # Any folder may have such a name, so one that all files share counts only if it is asked for.
    added = [
        key
        for key in dict.fromkeys(key for each in partitions for key in each)
        if len({each.get(key) for each in partitions}) > 1 or selection.find(key, expected)
    ]
    for table, values in zip(tables, partitions, strict=True):
        if keys:
            table.names = list(keys)
        for key in added:
            if key in values and not selection.find(key, table.names):
                table.add_constant(key, "" if values[key] == _NULL else values[key])
    return tables


def _partitions(path: str) -> dict[str, str]:
    """Returns the columns and values in a path's folders, such as `year=2024/`."""
    pairs = filter(None, map(paths.PARTITION.fullmatch, path.split("/")[:-1]))
    return {urllib.parse.unquote(x[1]): urllib.parse.unquote(x[2]) for x in pairs}
