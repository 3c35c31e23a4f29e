"""Keeps a table's converted rows in temporary files, and measures them on the way."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from typing_extensions import override

from estimator_kit.contract.keys import WEIGHT_KEY
from input_fns.base.data_source import LABELS
from input_fns.base.findings import Findings
from input_fns.base.stores import Array, Rows, Spool
from input_fns.sources.tables.conversion import Chunk
from input_fns.sources.tables.fitting import moments, roles
from input_fns.sources.tables.schema import Date, Schema

_DEFAULT_BUCKETS, _SAMPLED_CELLS = 10, 1 << 21


class _Numbers(Spool):
    """Keeps float64, and gives each value less its column's offset."""

    offsets: Array | float = 0.0

    @override
    def __getitem__(self, numbers: Array) -> Array:
        return super().__getitem__(numbers) - self.offsets


class Gathered:
    """All converted rows of a table, and the statistics of their numbers and labels."""

    def __init__(self, schema: Schema, labels: int) -> None:
        self._schema, self._moments = schema, moments.Moments(schema.number_count)
        self._spans = {
            i: moments.Span() for i, x in enumerate(schema.numeric) if isinstance(x, Date)
        }
        self._numbers = _Numbers(np.float64, schema.number_count)
        self._ids = Spool(np.int32, len(schema.categorical) + sum(x.length for x in schema.ids))
        self._labels, self._weights = Spool(np.float64, labels), Spool(np.float32, 1)
        self._are_whole = np.ones(labels, bool)
        self.label_findings = [Findings() for _ in range(labels)]

    def add(self, chunk: Chunk) -> None:
        """Appends a chunk's rows, and counts them into the statistics."""
        self._numbers.append(chunk.numbers)
        self._moments.add(chunk.numbers)
        for index, span in self._spans.items():
            span.add(chunk.numbers[:, index])
        if chunk.ids:
            self._ids.append(np.column_stack(list(chunk.ids.values())))
        self._labels.append(chunk.labels)
        self._weights.append(chunk.weights[:, None])
        self.note_labels(chunk)

    def note_labels(self, chunk: Chunk) -> None:
        """Notes whether a chunk's labels are whole numbers, and the lowest and the highest."""
        # Several labels travel as one matrix of float32.
        largest = 2**24 if len(self._are_whole) > 1 else 2**31
        is_whole = (np.floor(chunk.labels) == chunk.labels) & (np.abs(chunk.labels) < largest)
        self._are_whole &= is_whole.all(axis=0)
        wholes = chunk.labels.clip(-(2**62), 2**62).astype(np.int64)
        for found, labels in zip(self.label_findings, wholes.T, strict=True):
            found.note_labels(labels, lambda row: chunk.table.place(chunk.places[row]))

    def measured(self, stated: roles.Roles, date_orders: Mapping[str, str | None]) -> Schema:
        """Returns the schema with what only the converted values can tell."""
        schema, rows = self._schema, len(self._weights)
        names = [each.name for each in schema.numeric]
        items = self._moments.columns(names + [""] * (schema.number_count - len(names)))
        numeric = items[: len(names)]
        for index, span in self._spans.items():
            numeric[index] = span.as_date(numeric[index], date_orders[names[index]])
        vectors = [moments.scaled(vector, items[place]) for vector, place in schema.vector_places]
        # A crossed number needs buckets too, and gets the default count unless one is stated.
        crossed = dict.fromkeys(name for cross in schema.crosses for name in cross.columns)
        buckets = crossed | stated.buckets
        if bucketed := [i for i, each in enumerate(numeric) if each.name in buckets]:
            count = min(rows, _SAMPLED_CELLS // max(len(items), 32))
            sample = self._numbers[np.random.default_rng(0).choice(rows, count, replace=False)]
            for index in bucketed:
                wanted = buckets[numeric[index].name] or _DEFAULT_BUCKETS
                numeric[index] = moments.with_buckets(numeric[index], sample[:, index], wanted)
        labels = [
            dataclasses.replace(label, is_whole=is_whole)
            for label, is_whole in zip(schema.labels, self._are_whole.tolist(), strict=True)
        ]
        return dataclasses.replace(schema, numeric=numeric, vectors=vectors, labels=labels)

    def store(self, schema: Schema, has_weights: bool) -> dict[str, Rows]:
        """Returns the rows of each column, for the source to fetch by number."""
        offsets = np.array([each.offset for each in schema.numeric])
        self._numbers.offsets = np.pad(offsets, (0, schema.number_count - len(offsets)))
        spools = {"numbers": self._numbers, "ids": self._ids}
        store: dict[str, Rows] = {key: x for key, x in spools.items() if x.shape[1]}
        label_count = self._labels.shape[1]
        if label_count == 1:
            dtype = np.int32 if schema.labels[0].is_whole else np.float32
            store[LABELS] = self._labels.mapped(dtype)[:, 0]
        elif label_count > 1:
            store[LABELS] = self._labels.mapped(np.float32)
        if has_weights:
            store[WEIGHT_KEY] = self._weights.mapped()[:, 0]
        return store

    def arrays(self) -> list[Array]:
        """Returns everything that was gathered, for a fingerprint."""
        spools: Sequence[Spool] = self._numbers, self._ids, self._labels, self._weights
        return [each.mapped() for each in spools if each.shape[1]]
