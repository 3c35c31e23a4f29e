"""What the readers of every kind of table offer."""

import abc
import collections
import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from input_fns.base import selection
from input_fns.base.findings import progress_bar
from input_fns.base.stores import Array

# What pandas calls its index, once it has saved it.
_UNNAMED = re.compile(r"(Unnamed: \d+|__index_level_\d+__)?")


class Block(NamedTuple):
    """Some consecutive rows of a table, as Arrow columns."""

    places: Array
    """Each row's line, or its number where a table has no lines."""
    columns: Mapping[str, pa.Array]
    bad: Sequence[tuple[int, str]]
    """The places that gave no row, and why."""
    work: int
    """How much of the table's `work` it stands for, for the progress bar."""


class Table(abc.ABC):
    """One file, or one object in memory, whose named columns are read a block at a time."""

    unit = "line"
    delimiter = ""
    work: int | None = None
    """Its length in any measure, if that is known before it is read."""

    def __init__(self, path: str, names: Sequence[str]) -> None:
        self.path = path
        self.heading = path
        """How a message names the place where the columns' names are."""
        self.names = [name for name in names if is_name(name)]
        self._constants: dict[str, str] = {}
        self._whole: Table | None = None
        self._is_kept: Array | None = None
        self._reports_bad_rows = True
        if len(set(self.names)) < len(self.names):
            name, count = collections.Counter(self.names).most_common(1)[0]
            raise UsageError(f"{path}: {count} columns are named {name!r}. Rename all but one.")

    @property
    def stored_names(self) -> list[str]:
        """The names of the columns that the table holds itself, without the constants."""
        return [name for name in self.names if name not in self._constants]

    @property
    def whole(self) -> "Table":
        """The table with all of its rows, also after `with_only`."""
        return self._whole or self

    def with_only(self, places: Array, reports_bad_rows: bool) -> "Table":
        """Returns a copy that has only the rows at these places."""
        is_kept = np.zeros(places.max(initial=0) + 2, bool)  # The last stands for all later places.
        is_kept[places] = True
        part = copy.copy(self)
        part._whole, part._is_kept = self, is_kept  # noqa: SLF001
        part._reports_bad_rows = reports_bad_rows  # noqa: SLF001
        return part

    def add_constant(self, name: str, value: str) -> None:
        """Adds a column that has this value in every row."""
        self.names.append(name)
        self._constants[name] = value

    def place(self, number: int) -> str:
        """Returns how a message names a row, as in "train.csv, line 7"."""
        return f"{self.path}, {self.unit} {number:,}"

    def own_names(self, names: Sequence[str]) -> list[str]:
        """Returns the names as this table spells them."""
        spelled = {selection.folded(name): name for name in reversed(self.names)}
        spelled |= {name: name for name in self.names}
        found = [spelled.get(name) or spelled.get(selection.folded(name), "") for name in names]
        if absent := [name for name, match in zip(names, found, strict=True) if not match]:
            raise UsageError(
                f"{self.heading} lacks {listing(absent)}, which the training data has. "
                f"It has {listing(self.names)}."
            )
        return found

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        """Yields all rows, with these columns under these names, however the table spells them."""
        own = dict(zip(names, self.own_names(names), strict=True))
        stored = dict.fromkeys(name for name in own.values() if name not in self._constants)
        for block in map(self._kept_rows, self._blocks(list(stored))):
            count = len(block.places)
            found = {name: pa.repeat(value, count) for name, value in self._constants.items()}
            found.update(block.columns)
            yield block._replace(columns={name: found[own[name]] for name in names})

    def treat_absent_as_missing(self, names: Sequence[str]) -> None:  # noqa: B027
        """Reads those of these columns that it lacks as missing values.

        Only a format that leaves out a column without values does so.
        """

    def unnamed_columns(self) -> list[int]:
        """Returns the positions, from 1, of the columns that hold values but no name."""
        return []

    def _kept_rows(self, block: Block) -> Block:
        if self._is_kept is None:
            return block
        kept = self._is_kept.take(block.places, mode="clip")
        columns = {name: x.filter(kept) if len(kept) else x for name, x in block.columns.items()}
        bad = block.bad if self._reports_bad_rows else ()
        return Block(block.places[kept], columns, bad, block.work)

    @abc.abstractmethod
    def _blocks(self, names: list[str]) -> Iterator[Block]:
        """Yields blocks with at least these columns, named as the table spells them."""


def is_name(cell: str) -> bool:
    """Returns whether a header's cell names a column: it is neither empty nor pandas's index."""
    return not _UNNAMED.fullmatch(cell)


def blocks_of(
    tables: Sequence[Table], names: Sequence[str], activity: str
) -> Iterator[tuple[Table, Block]]:
    """Reads one table after another, with a progress bar."""
    known = [table.work for table in tables if table.work is not None]
    total = sum(known) if len(known) == len(tables) else None
    with progress_bar(activity, total) as bar:
        for table in tables:
            for block in table.blocks(names):
                yield table, block
                bar.update(block.work)
