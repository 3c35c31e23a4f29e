"""Reads data for an export to predict from: in order, a batch at a time, and without its labels."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from estimator_kit.contract import LOSS_KEYS, WEIGHT_KEY, UsageError, listing, name_of
from input_fns import detect, pipeline
from input_fns.base import selection
from input_fns.base.data_source import LABELS, Source
from input_fns.base.findings import Findings
from input_fns.base.fitted_state import FittedState, fitted_for
from input_fns.base.session import elements
from input_fns.base.settings import Settings
from input_fns.opening import check_format, open_source
from input_fns.order import Share, untuned
from input_fns.reading import lines, paths
from input_fns.sources import idx
from input_fns.sources.images import folders
from input_fns.sources.images.source import ImageSource
from input_fns.sources.records import framing, parsing, survey
from input_fns.sources.tables.columns import Categorical, Numeric, Schema
from input_fns.sources.tables.conversion import Converter
from input_fns.sources.tables.reader import Table
from input_fns.sources.text import TEXT_KEY


class Batch(NamedTuple):
    inputs: dict[str, Any]
    """What the export's signature takes."""
    identities: dict[str, Any]
    """What tells the user which example a row is about."""

    @property
    def size(self) -> int:
        return len(next(iter(self.inputs.values())))

    def rows(self, start: int, stop: int) -> "Batch":
        return Batch(*({k: x[start:stop] for k, x in each.items()} for each in self))


class Stream:
    """Tables and text reach an export raw, as it encodes them itself."""

    def __init__(
        self,
        data: Any,
        *,
        like: str | None,
        specs: Mapping[str, Any],
        keep: Sequence[str],
        data_format: str | None,
        split: str,
        decimal_mark: str | None,
        skip_bad_records: bool,
        limit: int | None,
    ) -> None:
        """`like` is the export's `data.json`, if it has one, and `specs` are its inputs."""
        check_format(data_format)
        self._data, self._specs, self._keep = data, specs, keep
        self._name, self._split = f"{name_of(data)}()" if callable(data) else data, split
        self._like = FittedState.load(like) if like else None
        self._format, self._findings = data_format, Findings(skip_bad_records)
        blank = dict.fromkeys(field.name for field in dataclasses.fields(Settings))
        chosen = {
            "decimal_mark": decimal_mark,
            "skip_bad_records": skip_bad_records,
            "limit": limit,
        }
        self._settings = Settings.parse(**blank | chosen)
        self._kind, self.paths = "", list[str]()
        if not callable(data):
            trained_on = self._like.kind if self._like else None
            self._kind, self.paths = detect.resolve(
                paths.expand([data]), data_format, trained_on == "table"
            )
        self.classes = self._like.classes if self._like and not self._like.preprocess else None
        self._takes_one_text = [x.dtype for x in specs.values()] == [tf.string]
        # Records are for the export to parse, unless it tells how its own were read.
        self.is_serialized = self._kind == "tfrecord" and (
            self._like is None or self._like.kind in ("table", "text") or self._takes_one_text
        )

    def answered(
        self, size: int, answer: Callable[[dict[str, Any]], Any], refusal: type[Exception]
    ) -> Iterator[tuple[Batch, Any]]:
        """Tries a refused batch one example at a time, to name or skip the bad ones."""
        seen = good = 0
        for batch in self._batches(size):
            try:
                answers = [(batch, answer(batch.inputs))]
            except refusal:
                answers = []
                for row in range(batch.size):
                    one = batch.rows(row, row + 1)
                    try:
                        answers.append((one, answer(one.inputs)))
                    except refusal as problem:
                        place = f"{self._name}, example {seen + row + 1:,}"
                        self._findings.bad(place, f"{str(problem).rstrip('.')}.")
            seen, good = seen + batch.size, good + sum(each.size for each, _ in answers)
            yield from answers
        self._findings.report(self._name, good)

    def _batches(self, size: int) -> Iterator[Batch]:
        if self.is_serialized:
            return self._records(size)
        if self._kind == "csv" and (self._like is None or self._like.kind == "table"):
            return self._rows(size)
        if self._kind in ("text", "corpus") and self._takes_one_text:
            return self._lines(size)
        return self._decoded(self._open(), size)

    def _chunks(self, items: Iterable[Any], size: int) -> Iterator[Any]:
        remaining = itertools.islice(items, self._settings.limit)
        while chunk := list(itertools.islice(remaining, size)):
            yield np.array(chunk, object)

    def _lines(self, size: int) -> Iterator[Batch]:
        if self._keep:
            raise UsageError(f"--keep-columns is for tables and records, and {self._data} is text.")
        every = (line.removesuffix("\n") for path in self.paths for line in lines.lines(path))
        for texts in self._chunks(every, size):
            yield Batch({TEXT_KEY: texts}, {TEXT_KEY: texts})

    def _records(self, size: int) -> Iterator[Batch]:
        def whole() -> Iterator[bytes]:
            for path in self.paths:
                for record in framing.records(path, framing.compression_of(path)):
                    if record.damage:
                        self._findings.bad(survey.place(path, record), record.damage)
                    else:
                        yield record.data

        for records in self._chunks(whole(), size):
            yield Batch({"examples": records}, parsing.values_named(records, self._keep))

    def _rows(self, size: int) -> Iterator[Batch]:
        schema, left = self._schema(), self._settings.limit or math.inf
        texts = [each.name for each in schema.categorical]
        for path in self.paths:
            table = Table.open(path, schema.features)
            kept = [selection.require(x, table.names, "--keep-columns", path) for x in self._keep]
            converter = Converter(table, schema, None, self._settings, verbatim=[*texts, *kept])
            for chunk in converter.chunks(
                self._findings, left, schema.decimal_marks.get(table.delimiter)
            ):
                left -= len(chunk.lines)
                numbers = dict(zip((x.name for x in schema.numeric), chunk.numbers.T, strict=True))
                inputs = numbers | dict(zip(texts, chunk.cells.T, strict=False))
                places = {"file": [path] * len(chunk.lines)} if self.paths[1:] else {}
                copies = dict(zip(self._keep, chunk.cells.T[len(texts) :], strict=True))
                batch = Batch(inputs, places | {"line": chunk.lines} | copies)
                yield from (batch.rows(x, x + size) for x in range(0, batch.size, size))

    def _schema(self) -> Schema:
        if fitted := fitted_for("table", self._like):
            return dataclasses.replace(Schema.from_json(fitted), label=None, weight=None)
        if wide := [name for name, x in self._specs.items() if x.shape[1:] not in ([], [1])]:
            raise UsageError(
                f"{self._data} is a table, but the model's {listing(wide)} takes more than one "
                "value an example. Give arrays or records."
            )
        numeric = [Numeric(name) for name, x in self._specs.items() if x.dtype != tf.string]
        texts = [Categorical(name, []) for name, x in self._specs.items() if x.dtype == tf.string]
        return Schema(numeric, texts, label=None, label_is_whole=False, weight=None)

    def _open(self) -> Source:
        like, settings = self._like, self._settings
        if like and like.kind == "images":  # Folders need not be named after its classes.
            like = dataclasses.replace(like, classes=None)
        if like and like.kind == "records":
            fields = {
                k: x for k, x in like.fitted["fields"].items() if k not in (LABELS, WEIGHT_KEY)
            }
            like = dataclasses.replace(like, fitted=like.fitted | {"fields": fields})
        if like and like.kind in ("table", "text"):
            raise UsageError(
                f"The model was trained on {like.kind} data. Give --data of that kind."
            )
        if self._kind == "images":
            found = folders.every_image(self.paths, self._name)[: settings.limit]
            settings = dataclasses.replace(
                like.completed(settings) if like else settings, limit=None
            )
            return ImageSource(found, self._name, settings, like, masks=False)
        if self._kind == "idx":
            return idx.open_unlabelled(self.paths[0], settings)
        return open_source(
            self._data,
            like=like,
            data_format=self._format,
            split=self._split,
            skip_bad_records=settings.skip_bad_records,
            limit=settings.limit,
        )

    def _decoded(self, source: Source, size: int) -> Iterator[Batch]:
        def with_items() -> tf.data.Dataset:
            items = pipeline.batches_in_order(source, Share(size))
            columns = pipeline.decoded(source, items, size, None, source.finish)
            return untuned(tf.data.Dataset.zip((items, columns)).prefetch(1))

        try:
            for items, columns in elements(with_items):
                inputs = {k: x for k, x in columns.items() if k not in (*LOSS_KEYS, LABELS)}
                yield Batch(inputs, source.identities(items, self._keep))
        except tf.errors.OpError:
            source.examine()  # It names the record, which TensorFlow does not.
            raise
