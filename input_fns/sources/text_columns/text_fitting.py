"""Learns a text table's kind of label, and a vocabulary unless a pretrained model has one."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

import pyarrow as pa

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import flag, listing
from input_fns.base import selection
from input_fns.base.findings import warn
from input_fns.base.settings import Settings
from input_fns.sources.tables import cells, id_cells
from input_fns.sources.tables.fitting import columns, hints, roles
from input_fns.sources.tables.readers.table import Table, blocks_of
from input_fns.sources.tables.schema import Schema
from input_fns.sources.text_columns import list_labels, tokenizer, words
from input_fns.sources.text_columns.columns import TextColumns
from input_fns.sources.text_columns.list_labels import ListLabel
from input_fns.sources.text_columns.text_encoder import TextTableEncoder

_DEFAULT_LENGTH, _DEFAULT_VOCABULARY = 128, 20_000
_SETTINGS_OF_OTHER_FEATURES = ("features", "id_columns", "bucket_columns", "crosses")
_USUAL_LABELS = ("label", "target", "labels", "tags", "ner_tags")
_IDS, _DECIMAL = re.compile(r"\d+([,;|] ?\d+)*"), re.compile(r"\d+,\d+")
_SAMPLED_ROWS, _LEAST_ROWS_TO_SPOT_IDS = 2000, 20


def fit(
    tables: Sequence[Table], paths: Sequence[str], settings: Settings, source: str
) -> tuple[TextTableEncoder, roles.Roles]:
    """Returns the encoder of a training table with text, and the roles of its other columns."""
    names, stated = _roles(tables[0], settings)
    _warn_of_other_columns(tables[0], [*names, *stated.labels, stated.weight], settings)
    labels, listed = [], None
    wholes = [table.whole for table in tables]  # A rare class may be among the held-out rows.
    if len(stated.labels) == 1 and stated.labels[0] not in stated.categorical:
        listed = _list_label(wholes, names, stated.labels[0], settings, source)
    if not listed:
        labels = columns.fit(tables, paths, stated, settings, source).labels
    if len(labels) == 1 and labels[0].classes and labels[0].name not in stated.categorical:
        listed = _if_classes_are_lists(wholes, labels[0].name, labels[0].classes, source)
    config = settings.pretrained.config if settings.pretrained else {}
    most = config.get("max_position_embeddings")
    length = settings.sequence_length or min(_DEFAULT_LENGTH, most or _DEFAULT_LENGTH)
    if most and length > most:
        raise UsageError(f"This BERT takes {most} tokens at most. Give --sequence-length={most}.")
    pieces = _tokenizer_json(tables, names, settings, source)
    text = TextColumns(names, length, pieces, listed, most)
    schema = Schema([], [], [] if listed else labels, stated.weight)
    return TextTableEncoder(schema, text), stated


def _roles(table: Table, settings: Settings) -> tuple[list[str], roles.Roles]:
    """Returns the columns of text, and the roles of the others."""
    for setting in _SETTINGS_OF_OTHER_FEATURES:
        if getattr(settings, setting):
            raise UsageError(
                f"With --text-column, the text is the only feature. Leave out {flag(setting)}."
            )
    given = settings.text_column or []
    if selection.find(",".join(given), table.names):  # One column has a comma in its name.
        given = [",".join(given)]
    names = [selection.require(each, table.names, "--text-column", table.path) for each in given]
    if len(names) > 2 or len(set(names)) < len(names):
        raise UsageError("--text-column takes one column, or two different ones for a pair.")
    others = [each for each in table.names if each not in names]
    usual = next(filter(None, (selection.find(each, others) for each in _USUAL_LABELS)), None)
    plain = dataclasses.replace(
        settings, label_column=settings.label_column or usual, features=names, list_columns=None
    )
    taken = [x for x in names if selection.find(x, roles.expected_names(plain))]
    if taken and plain.label_column:
        raise UsageError(f"{taken[0]!r} cannot be both the text and the label. Check the flags.")
    stated = roles.assign(table.names, plain, table.path)
    lists = [selection.find(each, stated.labels) for each in settings.list_columns or ()]
    if lists and (None in lists or len(stated.labels) > 1):
        raise UsageError("With --text-column, --list-columns can name only a lone label.")
    return names, dataclasses.replace(stated, features=[])


def _warn_of_other_columns(table: Table, used: Sequence[str | None], settings: Settings) -> None:
    """Names the columns that the model will not see, unless the user has left them out."""
    ignored = [selection.find(name, table.names) for name in settings.ignore_features or ()]
    if others := [name for name in table.names if name not in (*used, *ignored)]:
        warn(
            f"Leaving out {listing(others)} of {table.path}: with --text-column, the text is the "
            "only feature. --ignore-features confirms that."
        )


def _list_label(
    tables: Sequence[Table], names: list[str], label: str, settings: Settings, source: str
) -> ListLabel | None:
    """Returns the label as a list if the first rows or the user say that it is one, or None."""
    blocks = blocks_of(tables, [*names, label], f"Surveying {source}")
    first = next((block for _, block in blocks if len(block.places)), None)
    if first is None:
        return None
    text, labels = (first.columns[name][:_SAMPLED_ROWS] for name in (names[0], label))
    separator = list_labels.separator_of_tags(text, labels) if len(names) == 1 else None
    is_list = cells.is_list(labels.type) or id_cells.are_bracketed(labels)
    if separator and not (is_list or settings.list_columns):
        _warn_if_tags_repeat(labels, label, source)
    if separator or settings.list_columns or is_list or _has_joined_ids(tables, label, settings):
        return list_labels.fit(tables, label, separator, source)
    return None


def _warn_if_tags_repeat(labels: pa.Array, label: str, source: str) -> None:
    """Warns if whole cells often repeat, as classes do and rows of tags do not."""
    if 2 * len(labels.unique()) <= len(labels):
        warn(
            f"Taking each cell of {label!r} in {source} for a label for each word. "
            f"--list-columns={label} confirms that, and --categorical-columns={label} makes each "
            "whole cell a class."
        )


def _has_joined_ids(tables: Sequence[Table], label: str, settings: Settings) -> bool:
    """Returns whether the cells are like `3` and `3,17`, which would pass for numbers."""
    joined: set[str] = set()
    for _, block in blocks_of(tables, [label], f"Surveying {tables[0].path}"):
        distinct, _ = cells.distinct(cells.as_text(block.columns[label]))
        values = distinct.to_pylist()
        if not all(map(_IDS.fullmatch, filter(None, values))):
            return False
        joined.update(each for each in values if each and not each.isdecimal())
    if not all(map(_DECIMAL.fullmatch, joined)):
        return True
    if joined and not settings.decimal_mark and tables[0].delimiter != ";":
        raise UsageError(
            f"In {label!r} of {tables[0].path}, {min(joined)!r} could be two labels or one number. "
            f"Give --list-columns={label} or --decimal-mark=comma."
        )
    return False


def _if_classes_are_lists(
    tables: Sequence[Table], label: str, classes: list[str], source: str
) -> ListLabel | None:
    """Returns the label as a list if its classes look like lists. Warns if in doubt."""
    if hints.looks_like_lists(classes):
        listed = list_labels.fit(tables, label, None, source)
        if listed.separator != "|":
            warn(
                f"Taking each cell of {label!r} in {source} for several labels, split at "
                f"{listed.separator!r}. --list-columns={label} confirms that, and "
                f"--categorical-columns={label} makes each whole cell a class."
            )
        return listed
    rows = sum(len(x.places) for _, x in blocks_of(tables, [label], f"Surveying {source}"))
    are_combinations = len(classes) > 2 * len({word for each in classes for word in each.split()})
    if are_combinations or len(classes) > max(rows // 2, _LEAST_ROWS_TO_SPOT_IDS):
        warn(
            f"{label!r} has {len(classes):,} classes in the {rows:,} rows of {source}. If its "
            f"cells are lists, give --list-columns={label}. Otherwise check --label-column."
        )
    return None


def _tokenizer_json(
    tables: Sequence[Table], names: list[str], settings: Settings, source: str
) -> str:
    """Returns the pretrained model's tokenizer, or else one trained on these texts."""

    def texts() -> Iterator[tuple[str, ...]]:
        for _, block in blocks_of(tables, names, f"Surveying {source}"):
            yield from zip(*(words.texts_in(block.columns[x]) for x in names), strict=True)

    model = settings.pretrained
    if not model:
        rows = map(" ".join, itertools.islice(texts(), settings.limit))
        return tokenizer.train_vocabulary(rows, settings.vocabulary_size or _DEFAULT_VOCABULARY)
    if settings.vocabulary_size:
        raise UsageError(f"{model.name} brings its own vocabulary. Leave out --vocabulary-size.")
    if not model.tokenizer:
        raise UsageError(
            f"Cannot use --pretrained={model.name} for --text-column: it has no tokenizer.json "
            "and no vocab.txt. Add the one that the model was trained with."
        )
    return model.tokenizer
