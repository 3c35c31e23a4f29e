"""Finds the ids in a column's cells: with Arrow for a data set, and alike in an export's graph."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from input_fns.base.stores import Array
from input_fns.sources.tables import cells
from input_fns.sources.tables.cells import ITEM_END

# These are for RE2, which Arrow and TensorFlow both use.
SPACES = r"^[\s\pZ]+|[\s\pZ]+$"
_WHOLE_FLOAT = r"^(-?\d+)\.0$"  # pandas writes them so, once one in their column is missing.
_BRACKETED = r"(?s)^\s*(?:\[|\{|c\()(.*)[\]})]\s*$"  # Python, NumPy, JSON, PostgreSQL and R.
_ITEM = r"""[\s,]*(?:'([^']*)'|"([^"]*)"|(-?[\d.]+)(?:[\s,]|$)|([^,]+))[\s,]*"""
_ITEM_ALONE = r"\1\2\3\4" + ITEM_END
_IS_SPLIT = f"(?s).*{ITEM_END}.*"
_SEPARATORS = "|;,\t"
ALL_SEPARATORS = f"{_SEPARATORS} "


def in_column(column: pa.Array, separators: str | None) -> tuple[pa.Array, Array, Array]:
    """Returns the different ids, the index among them of each id in turn, and its row.

    With `separators`, each cell is a list, and is split at the first of them that it has.
    """
    texts, rows = cells.as_text(column), np.arange(len(column))
    if separators:
        ended, data = texts, cells.bytes_of(texts)
        for separator in separators:
            if separator.encode() in data:
                split = pc.replace_substring(ended, separator, ITEM_END)
                ended = pc.if_else(pc.match_substring(ended, ITEM_END), ended, split)
        is_bracketed = pc.match_substring_regex(texts, _BRACKETED)
        if pc.any(is_bracketed).as_py():
            inner = pc.replace_substring_regex(texts, _BRACKETED, r"\1")
            items = pc.replace_substring_regex(inner, _ITEM, _ITEM_ALONE)
            ended = pc.if_else(is_bracketed, items, ended)
        lists = pc.split_pattern(
            pc.if_else(pc.match_substring(texts, ITEM_END), texts, ended), ITEM_END
        )
        texts, rows = lists.flatten(), cells.as_numpy(pc.list_parent_indices(lists))
    values, indexes = cells.distinct(texts)
    if separators:
        kept = cells.as_numpy(pc.not_equal(values, ""))[indexes]
        indexes, rows = indexes[kept], rows[kept]
    if b".0" in cells.bytes_of(values):
        values = pc.replace_substring_regex(values, _WHOLE_FLOAT, r"\1")
    return values, indexes, rows


def in_graph(texts: tf.Tensor, separators: str | None) -> tf.Tensor | tf.RaggedTensor:
    """Returns an id for each cell, or with `separators` a list of them."""
    replace, matches = tf.strings.regex_replace, tf.strings.regex_full_match
    if separators:
        items = replace(replace(texts, _BRACKETED, r"\1"), _ITEM, _ITEM_ALONE)
        plain = texts
        for separator in separators:
            split = replace(plain, re.escape(separator), ITEM_END)
            plain = tf.where(matches(plain, _IS_SPLIT), plain, split)
        ended = tf.where(matches(texts, _BRACKETED), items, plain)
        texts = tf.strings.split(tf.where(matches(texts, _IS_SPLIT), texts, ended), ITEM_END)
    ids = replace(replace(texts, SPACES, ""), _WHOLE_FLOAT, r"\1")
    return tf.ragged.boolean_mask(ids, tf.not_equal(ids, "")) if separators else ids


def are_bracketed(column: pa.Array) -> bool:
    """Whether most cells are printed lists."""
    found = pc.match_substring_regex(cells.as_text(column), _BRACKETED)
    return bool(2 * pc.sum(found, min_count=0).as_py() > len(column))


def unsplit_separator(column: pa.Array, separators: str) -> str | None:
    """Returns another separator that many plain lists have, if none has one of these."""
    if cells.is_list(column.type):
        return None
    texts = cells.as_text(column)
    data = cells.bytes_of(texts)
    if any(each.encode() in data for each in separators.replace(" ", "") + ITEM_END):
        return None
    for other in ALL_SEPARATORS:
        is_common = 3 * data.count(other.encode()) > len(column)
        if is_common and other not in separators and not are_bracketed(texts):
            return other
    return None


def separator_shown_by(column: pa.Array) -> str | None:
    """Returns the separator of a column's lists, or None if its cells show none.

    Lists that are typed or bracketed need none, and get the usual one.
    """
    texts = cells.as_text(column)
    if cells.is_list(column.type):
        return _SEPARATORS[0]
    is_bracketed = pc.match_substring_regex(texts, _BRACKETED)
    data = cells.bytes_of(texts.filter(pc.invert(is_bracketed)))
    usual = _SEPARATORS[0] if pc.any(is_bracketed).as_py() and b" " not in data else None
    return next((each for each in _SEPARATORS if each.encode() in data), usual)
