"""One pass over a training table, which notes what each column holds."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.base import vocabulary
from input_fns.base.stores import Array
from input_fns.sources.tables import cells, id_cells, numerals
from input_fns.sources.tables.fitting.compound import Dates, Vectors
from input_fns.sources.tables.parsing import spellings
from input_fns.sources.tables.readers.table import Table, blocks_of

# What `pandas.read_csv` does not give back as it was written.
_RESPELLED_BY_PANDAS = r"^(0\d+|true|false|TRUE|FALSE|NA|N/A|NULL|null|None)$"


class Counts:
    """Counts values. It forgets the rarest once there are far more than `size`."""

    def __init__(self, size: int) -> None:
        self._kept = max(vocabulary.LEAST_KEPT, size)
        self._values = [pa.array([], pa.large_string())]
        self._counts: list[Array] = [np.zeros(0)]

    def add(self, values: pa.Array, indexes: Array) -> None:
        """Counts a block's cells, given as its distinct values and each cell's index among them."""
        self._values.append(values.cast(pa.large_string()))
        self._counts.append(np.bincount(indexes, minlength=len(values)))
        if sum(map(len, self._counts)) > 3 * self._kept or len(self._counts) > 64:
            values, counts = self.totals()
            if len(counts) > 2 * self._kept:
                kept = np.argsort(-counts, kind="stable")[: self._kept + 1]
                self._values, self._counts = [values.take(kept)], [counts[kept]]

    def totals(self) -> tuple[pa.Array, Array]:
        """Returns the distinct values so far, and how often each occurred."""
        if len(self._values) > 1:
            joined = pa.concat_arrays(self._values).dictionary_encode()
            counts = np.bincount(cells.as_numpy(joined.indices), np.concatenate(self._counts))
            self._values = [joined.dictionary.filter(counts > 0)]
            self._counts = [counts[counts > 0]]
        return self._values[0], self._counts[0]

    def unify_spellings(self) -> None:
        """Counts as one value what programs write in several ways, such as `True` and `1`."""
        values, counts = self.totals()
        spelled = values.filter(pc.match_substring_regex(values, spellings.PATTERN))
        if renamed := spellings.unified(spelled.to_pylist()):
            unified = [renamed.get(value, value) for value in values.to_pylist()]
            self._values = [pa.array(unified, values.type), values[:0]]  # `totals` joins the two.
            self._counts = [counts, counts[:0]]

    def __len__(self) -> int:
        return len(self.totals()[1])

    def most_common(self, size: int) -> list[str]:
        """Returns up to `size` values, the most common first.

        It breaks ties by value, so that the order of the rows does not matter.
        """
        values, counts = self.totals()
        by_value = cells.as_numpy(pc.sort_indices(values))
        chosen = by_value[np.argsort(-counts[by_value], kind="stable")[:size]]
        return cells.as_numpy(values.take(chosen)).tolist()


class Column:
    """A column that is numbers, dates, vectors or categories, whichever most of its cells are."""

    def __init__(self, size: int, is_text: bool = False, is_label: bool = False) -> None:
        """With `is_text` it is categories. A label is either those or numbers."""
        self.dates, self.vectors, self._is_label = Dates(), Vectors(), is_label
        self.counts, self._is_text = Counts(size), is_text
        self.is_counted = True
        """Whether `counts` has every cell so far. They are skipped while it looks like numbers."""
        self.holds_lists = self.has_fractions = self.has_leading_zeros = False
        self._present = self._numbers = 0

    @property
    def is_numeric(self) -> bool:
        """Whether most of the cells so far are numbers.

        A stray word among numbers is then an error, and not a new category.
        """
        return not self._is_text and (not self._present or 2 * self._numbers > self._present)

    @property
    def holds_dates(self) -> bool:
        """Whether the cells so far are dates."""
        return not self._is_text and self.dates.make_up(self._present)

    @property
    def holds_vectors(self) -> bool:
        """Whether the cells so far are lists of numbers, with floats among them."""
        return not self._is_text and not self.is_numeric and self.vectors.make_up(self._present)

    def add(self, column: pa.Array) -> None:
        """Takes note of one block's cells."""
        self.holds_lists |= cells.is_list(column.type)
        if pa.types.is_dictionary(column.type) and not cells.is_numeric(column.type.value_type):
            self._is_text = True
        may_be_compound = not (self._is_text or self._is_label)
        if may_be_compound and (present := self.dates.add_plain(column)):
            self._present += present
            self.is_counted = False
            return
        if cells.is_list(column.type):
            self._present += self.vectors.add_typed(column) if may_be_compound else 0
            return
        if self.is_numeric and self._try_plain_numbers(column):
            self.is_counted = False
            return
        values, indexes = cells.distinct(cells.as_text(column))
        if not self._is_text:
            found = numerals.readings(values)
            self._present += int((~found.is_missing)[indexes].sum())
            if may_be_compound:
                is_present = ~found.is_missing
                texts = values.filter(is_present)
                counts = np.bincount(indexes, minlength=len(values))[is_present]
                self.dates.add(texts, counts)
                self.vectors.add(texts, counts, found.is_number[is_present])
            self._numbers += int(found.is_number[indexes].sum())
            self.has_fractions |= bool((np.floor(found.point) < found.point).any())
        if self.is_numeric or self.holds_dates or self.holds_vectors:
            self.is_counted = False
        else:
            self.counts.add(values, indexes)

    def _try_plain_numbers(self, column: pa.Array) -> bool:
        """Takes note of a block of plain numbers, or returns False for any other."""
        values = numerals.plain(column, "point")
        if values is None:
            values = numerals.plain(column, "comma")
        if values is None:
            return False
        present = int((~np.isnan(values)).sum())
        self._present += present
        self._numbers += present
        self.has_fractions = self.has_fractions or bool((np.floor(values) < values).any())
        if not (self.has_fractions or cells.is_numeric(column.type)):
            starts = pc.match_substring_regex(cells.as_text(column[:1000]), r"^0\d{3}")
            self.has_leading_zeros |= bool(pc.any(starts).as_py())
        return True


class IdColumn:
    """A column of ids, or with a `separator` of lists of ids."""

    def __init__(self, size: int | None, separator: str | None) -> None:
        """Counts ids for a vocabulary of `size`. Without a size they are hashed, not counted."""
        self.counts = Counts(size or 0)
        self.separator = separator
        self.longest = 1
        self.needs_text = False
        """Whether pandas would respell some hashed id, which would then hash differently."""
        self.other_separators = id_cells.ALL_SEPARATORS.replace(separator, "") if separator else ""
        """Those that no item has so far."""
        self._is_hashed = size is None

    def add(self, column: pa.Array) -> None:
        """Takes note of one block's cells."""
        values, indexes, rows = id_cells.in_column(column, self.separator)
        self.longest = max(self.longest, int(np.bincount(rows).max(initial=0)))
        if self.other_separators:
            data = cells.bytes_of(values)
            unseen = (each for each in self.other_separators if each.encode() not in data)
            self.other_separators = "".join(unseen)
        if not self._is_hashed:
            self.counts.add(values, indexes)
        elif not (self.separator or self.needs_text):
            is_respelled = pc.match_substring_regex(values, _RESPELLED_BY_PANDAS)
            self.needs_text = bool(pc.any(is_respelled).as_py())


def run(
    tables: Sequence[Table],
    columns: Mapping[str, Column | IdColumn],
    limit: int | None,
    source: str,
) -> int:
    """Adds up to `limit` rows of the tables to the columns, and returns how many there were."""
    if not columns:
        return 0
    rows = 0
    for _, block in blocks_of(tables, list(columns), f"Surveying {source}"):
        count = min(len(block.places), limit - rows) if limit else len(block.places)
        if count:
            for name, column in columns.items():
                column.add(block.columns[name][:count])
        rows += count
        if rows == limit:
            break
    return rows


def separator_of(tables: Sequence[Table], name: str, source: str) -> str:
    """Returns what separates the items in a column of lists: a space, if no cell tells."""
    blocks = blocks_of(tables, [name], f"Surveying {source}")
    shown = (id_cells.separator_shown_by(block.columns[name]) for _, block in blocks)
    return next(filter(None, shown), " ")
