"""A table's text, tokenized once and kept in temporary files."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import LABEL_MASK_KEY, TOKEN_KEYS, WORD_STARTS_KEY
from estimator_kit.contract.serving import Serving
from estimator_kit.pretrained.model import TOKENIZER_FILE
from input_fns.base.data_source import Columns
from input_fns.base.findings import Findings, warn
from input_fns.base.fitted_state import FittedState
from input_fns.base.settings import Settings
from input_fns.base.stores import Array, Spool
from input_fns.sources.tables import conversion
from input_fns.sources.tables.conversion import Chunk, Converter
from input_fns.sources.tables.fitting.roles import Roles
from input_fns.sources.tables.readers.table import Block, Table
from input_fns.sources.tables.table_encoder import TableEncoder
from input_fns.sources.tables.table_source import TableSource
from input_fns.sources.text_columns import text_fitting, words
from input_fns.sources.text_columns.text_encoder import TextTableEncoder

_HEADS = {"tags": "tokens", "set": "multilabel"}
_TOKENS_AT_A_TIME = 1 << 20
_TOKENIZE = (
    "Encode the text of `columns` with `tokenizer`, special tokens included, and two as a pair. "
    "Cut the longer text first, to `length` tokens in all, and pad with 0. `input_mask` is 1 "
    "for each token, and `segment_ids` are the type ids. If `by_word`, encode each word apart, and "
    "give as `word_starts` the position of each word's first token, padded with 0."
)


class TextTableSource(TableSource):
    """A table whose features are the tokens of one or two columns of text."""

    def __init__(
        self,
        tables: list[Table],
        paths: list[str],
        name: str,
        settings: Settings,
        like: FittedState | None,
    ) -> None:
        self._spools: dict[str, Spool] = {}
        self._has_default_length = not like and not settings.sequence_length
        super().__init__(tables, paths, name, settings, like)
        self._store = {**self._store, **self._spools}
        self.id_counts = {TOKEN_KEYS[0]: self._text.tokenizer.size}
        self.fits_features = not settings.pretrained
        if label := self._text.label:
            self.fitted_state = dataclasses.replace(self.fitted_state, classes=label.classes)
            self.num_classes = label.size if label.classes else None
            self.usual_head = _HEADS.get(label.kind)

    @property
    @override
    def num_examples(self) -> int:
        return len(self._spools[TOKEN_KEYS[0]])

    @override
    def finish(self, columns: Columns) -> Columns:
        def widened(name: str, values: tf.Tensor) -> tf.Tensor:
            """Undoes the narrow types in which the spools keep whole numbers and masks."""
            if name not in self._spools or values.dtype.is_floating:
                return values
            return tf.cast(values, tf.float32 if name == LABEL_MASK_KEY else tf.int32)

        return {name: widened(name, values) for name, values in columns.items()}

    @override
    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        text = self._text
        step = {"columns": text.names, "length": text.length, "by_word": text.is_by_word}
        recipe = [{"step": "tokenize", "does": _TOKENIZE, "tokenizer": TOKENIZER_FILE, **step}]
        return Serving(specs, dict, recipe=recipe)

    @override
    def _fingerprinted(self) -> list[Array]:
        return [*super()._fingerprinted(), *(each.mapped() for each in self._spools.values())]

    @override
    def _fit(
        self, tables: Sequence[Table], paths: list[str], name: str, settings: Settings
    ) -> tuple[TableEncoder, Roles]:
        return text_fitting.fit(tables, paths, settings, name)

    @override
    def _chunks(
        self, encoder: TableEncoder, converter: Converter, findings: Findings, name: str
    ) -> Iterator[Chunk]:
        if not isinstance(encoder, TextTableEncoder):
            raise UsageError(f"{name} holds sentences, and the model was trained on other columns.")
        self._text = text = encoder.text
        label = text.label
        if label and not conversion.have_columns(self._tables, [label.name]):
            label = None  # The data is to predict from.
        blank: collections.Counter[str] = collections.Counter()

        def problems(block: Block) -> dict[int, str]:
            if not label or not len(block.places):
                return {}
            own = block.columns[text.names[0]]
            return label.problems(block.columns[label.name], lambda: words.words_in(own))

        names = [*text.names, label.name] if label else text.names
        size = max(1, _TOKENS_AT_A_TIME // text.length)
        for chunk in converter.chunks(findings, name, names, problems):
            for start in range(0, len(chunk.places), size):
                part = {key: chunk.columns[key][start : start + size] for key in names}
                arrays = text.encoded(part, findings).features
                if label:
                    arrays |= label.encoded(part[label.name], arrays.get(WORD_STARTS_KEY))
                self._keep(arrays)
            for key in text.names:
                blank[key] += sum(not each.strip() for each in words.texts_in(chunk.columns[key]))
            yield chunk
        for key, count in blank.items():
            if count:
                warn(f"{key!r} has no text in {count:,} of the {converter.count:,} rows of {name}.")
        if self._has_default_length:
            findings.refuse_cutting_most(name, converter.count, text.length)

    def _keep(self, arrays: Mapping[str, Array]) -> None:
        """Appends the rows to the temporary files, one for each key."""
        for key, rows in arrays.items():
            if key not in self._spools:
                dtype = np.uint8 if key in TOKEN_KEYS[1:] else rows.dtype
                self._spools[key] = Spool(dtype, rows.shape[1])
            self._spools[key].append(rows)
