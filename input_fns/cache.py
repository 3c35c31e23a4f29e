"""Holds a source's decoded examples in memory, across the graphs that an Estimator builds."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.serving import Serving
from estimator_kit.process import memory
from input_fns import pipeline
from input_fns.base.data_source import Columns, Source, Stage
from input_fns.base.indexed import IndexedSource
from input_fns.base.session import elements
from input_fns.base.stores import Array
from input_fns.order import Share, untuned

_BATCH_SIZE = 64


class CachedSource(IndexedSource):
    """Decodes all of another source's examples once, and then hands them out from memory."""

    def __init__(self, source: Source) -> None:
        try:
            store = _read_all(source)
        except tf.errors.OpError:
            source.examine()
            raise
        source.label_extremes(read_all=True)
        super().__init__(source.name, source.fitted_state, source.findings, store)
        self._source = source
        self.num_classes, self.fitted_itself = source.num_classes, source.fitted_itself
        self.usual_head, self.fits_features = source.usual_head, source.fits_features
        self.id_counts, self.label_columns = source.id_counts, source.label_columns

    @override
    def fingerprint(self) -> str | None:
        return self._source.fingerprint()

    @override
    def label_digest(self) -> str | None:
        return self._source.label_digest()

    @override
    def content_digest(self) -> str | None:
        return self._source.content_digest()

    @override
    def refuse_data_left_out(self) -> None:
        self._source.refuse_data_left_out()

    @override
    def place_of(self, number: int) -> str:
        return self._source.place_of(number)

    @override
    def for_preprocess(self, preprocess: Stage | None) -> Source:
        inner = self._source.for_preprocess(preprocess)
        if inner is self._source:
            return self
        other = CachedSource(inner)
        other.reopen = self.reopen
        return other

    @override
    def finish(self, columns: Columns) -> Columns:
        return self._source.finish(columns)

    @override
    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        return self._source.served(specs)


def _read_all(source: Source) -> dict[str, Array]:
    def batches() -> tf.data.Dataset:
        items = pipeline.batches_in_order(source, Share(_BATCH_SIZE))
        return untuned(pipeline.decoded(source, items, _BATCH_SIZE, None, dict))

    count, filled = source.num_examples, 0
    with tf.Graph().as_default():
        example = [tf.TensorSpec(x.shape[1:], x.dtype) for x in batches().element_spec.values()]
    advice = "Leave out --cache."
    if memory.has_large_images(each.shape for each in example):
        advice = f"{memory.RESIZE_ADVICE}, or leave out --cache."
    purpose = f"the {count:,} decoded examples of {source.name}"
    memory.require(count * memory.bytes_of(example), purpose, advice)
    store: dict[str, Array] = {}
    for batch in elements(batches):
        if not store:
            store = {key: np.empty((count, *x.shape[1:]), x.dtype) for key, x in batch.items()}
        for key, rows in batch.items():
            store[key][filled : filled + len(rows)] = rows
        filled += len(rows)
    return {key: rows[:filled] for key, rows in store.items()}
