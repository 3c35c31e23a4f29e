"""What the readers of every kind of table offer."""

import abc
import collections
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from input_fns.base import selection
from input_fns.base.findings import progress_bar
from input_fns.base.stores import Array

# What pandas calls its index, once it has saved it.
_UNNAMED = re.compile(r"(Unnamed: \d+|__index_level_\d+__)?")


class Block(NamedTuple):
    places: Array
    """Each row's line, or its number where a table has no lines."""
    columns: Mapping[str, pa.Array]
    bad: Sequence[tuple[int, str]]
    """The places that gave no row, and why."""
    work: int
    """Its part of the table's."""


class Table(abc.ABC):
    unit = "line"
    delimiter = ""
    work: int | None = None
    """Its length in any measure, if that is known before it is read."""

    def __init__(self, path: str, names: Sequence[str]) -> None:
        self.path, self.heading = path, path
        self.names = [name for name in names if is_name(name)]
        self._constants: dict[str, str] = {}
        for name, count in collections.Counter(self.names).most_common(1):
            if count > 1:
                raise UsageError(f"{path}: {count} columns are named {name!r}. Rename all but one.")

    def add_constant(self, name: str, value: str) -> None:
        self.names.append(name)
        self._constants[name] = value

    def place(self, number: int) -> str:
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
        own = dict(zip(names, self.own_names(names), strict=True))
        for block in self._blocks(
            list(dict.fromkeys(x for x in own.values() if x not in self._constants))
        ):
            count = len(block.places)
            found = {k: pa.repeat(x, count) for k, x in self._constants.items()} | {**block.columns}
            yield block._replace(columns={name: found[own[name]] for name in names})

    def treat_absent_as_missing(self, names: Sequence[str]) -> None:  # noqa: B027
        """Takes these for missing values, where the format leaves such columns out."""

    def unnamed_columns(self) -> list[int]:
        """Returns the positions, from 1, of those that hold values."""
        return []

    @abc.abstractmethod
    def _blocks(self, names: list[str]) -> Iterator[Block]: ...


def is_name(cell: str) -> bool:
    return not _UNNAMED.fullmatch(cell)


def blocks_of(
    tables: Sequence[Table], names: Sequence[str], activity: str
) -> Iterator[tuple[Table, Block]]:
    """Reads one table after another, with a progress bar."""
    works = [table.work for table in tables]
    with progress_bar(activity, None if None in works else sum(filter(None, works))) as bar:
        for table in tables:
            for block in table.blocks(names):
                yield table, block
                bar.update(block.work)
