"""Narrows a table's files to one side of `--eval-fraction`, by the content of each row."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.base import hashing
from input_fns.base.selection import folded
from input_fns.base.stores import Array
from input_fns.reading.splitting import Side
from input_fns.sources.tables import cells
from input_fns.sources.tables.readers.table import Table, blocks_of


def on_side(tables: Sequence[Table], side: Side, source: str) -> list[Table]:
    """Returns the tables with only this side's rows.

    All stored columns count, so that runs with other features or labels hold out the same rows.
    """
    places, hashes = [], [np.zeros(0, np.int64)]
    for table in tables:
        own_places = [np.zeros(0, int)]
        for _, block in blocks_of([table], table.stored_names, f"Splitting {source}"):
            if len(block.places):
                own_places.append(block.places)
                hashes.append(_hashes(block.columns, len(block.places)))
        places.append(np.concatenate(own_places))
    is_taken = side.takes(np.concatenate(hashes), source)
    by_table = np.split(is_taken, np.cumsum([len(each) for each in places])[:-1])
    return [
        table.with_only(own_places[taken], reports_bad_rows=not side.is_held_out)
        for table, own_places, taken in zip(tables, places, by_table, strict=True)
    ]


def _hashes(columns: Mapping[str, pa.Array], count: int) -> Array:
    """Returns a hash of each row's cells and their columns' names.

    What may change when a table is saved again does not count: the order of the columns, empty
    cells, spaces around a cell, and the `.0` of a whole number.
    """
    parts = [pa.repeat("", count)]
    for name in sorted(columns, key=folded):
        texts = cells.trimmed(cells.as_text(columns[name]))
        is_whole = pc.ends_with(texts, ".0")
        if pc.any(is_whole).as_py():
            texts = pc.if_else(is_whole, pc.utf8_slice_codeunits(texts, 0, -2), texts)
        label = pc.if_else(pc.equal(texts, ""), "", f"\0{folded(name)}\0")
        parts += [label, texts]
    return hashing.hashed(cells.as_numpy(pc.binary_join_element_wise(*parts, "")))
