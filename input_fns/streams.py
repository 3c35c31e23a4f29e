"""Reads data for an export to predict from: in order, a batch at a time, and without its labels."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import tensorflow as tf

from estimator_kit.contract.calling import name_of
from estimator_kit.contract.encoder import Arrays, Encoder, PlainEncoder
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import LOSS_KEYS
from input_fns import detect, pipeline
from input_fns.base import batch_memory, formats
from input_fns.base.data_source import LABELS, Source
from input_fns.base.findings import Findings
from input_fns.base.fitted_state import FittedState, encoder_of
from input_fns.base.formats import Batch, PredictionData
from input_fns.base.session import elements
from input_fns.base.settings import Settings
from input_fns.opening import open_source
from input_fns.order import Share, untuned
from input_fns.reading import paths
from input_fns.sources.tables.table_encoder import TableEncoder

_Answer = TypeVar("_Answer")


class Stream:
    """The batches of a data set, in the form that an export takes. `predict` reads it.

    Where the export encodes the data itself, as with tables and text, the format's `raw_batches`
    reads it. Other data is opened as a source, and decoded as for evaluation.

    Args:
        data: a path or pattern, or a function that returns a Dataset.
        like: the export's `data.json`, if it has one.
        specs: the export's inputs.
        keep: the columns to copy to each row of predictions.
        settings: keywords of `open_source`.
    """

    def __init__(
        self,
        data: Any,
        like: str | None,
        specs: Mapping[str, Any],
        keep: Sequence[str],
        batch_size: int,
        **settings: Any,
    ) -> None:
        self._given, self._settings = data, settings
        parsed = Settings.parse(**settings)
        state = FittedState.load(like) if like else None
        self.encoder: Encoder = state.encoder if state else PlainEncoder()
        self.classes = state.class_names if state else None

        self.paths: list[str] = []
        if callable(data):
            name, format_name = f"{name_of(data)}()", ""
        else:
            name = data
            given_paths = paths.expand([data])
            format_name, self.paths = detect.resolve(given_paths, _hinted(parsed, state))
            paths.refuse_data_further_down(self.paths, given_paths)
        findings = Findings(parsed.skip_bad_records)
        self._data = PredictionData(
            self.paths, name, parsed, findings, state, specs, keep, batch_size
        )
        self._format = formats.every().get(format_name)
        self._raw = None
        if self._format and self._format.raw_batches:
            self._raw = self._format.raw_batches(self._data)
        self.is_serialized = format_name == "tfrecord" and self._raw is not None

    def answered(
        self, answer: Callable[[Arrays], _Answer], refusal: type[Exception]
    ) -> Iterator[tuple[Batch, _Answer]]:
        """Yields each batch with what `answer` returns for its inputs.

        Where that raises `refusal`, it tries one example at a time, to name or skip the bad ones.
        """
        name, findings, seen, good = self._data.name, self._data.findings, 0, 0
        for batch in self._raw or self._decoded(self._open()):
            try:
                answers = [(batch, answer(batch.inputs))]
            except refusal:
                answers = []
                for row in range(batch.size):
                    one = batch.rows(row, row + 1)
                    try:
                        answers.append((one, answer(one.inputs)))
                    except refusal as problem:
                        place = f"{name}, example {seen + row + 1:,}"
                        findings.bad(place, f"{str(problem).rstrip('.')}.")
            seen += batch.size
            good += sum(each.size for each, _ in answers)
            yield from answers
        findings.report(name, good)

    def _open(self) -> Source:
        if self.encoder.is_exclusive:
            raise UsageError(
                f"The model was trained on {self.encoder.kind} data. Give --data of that kind."
            )
        data, like = self._data, self._data.like
        if like:
            like = dataclasses.replace(like, encoder=self.encoder.without_labels())
        if self._format and self._format.open_unlabelled:
            return self._format.open_unlabelled(data.paths, data.name, data.settings, like)
        return open_source(self._given, like=like, **self._settings)

    def _decoded(self, source: Source) -> Iterator[Batch]:
        """Yields a source's features in order, with what names each example."""
        size = self._data.batch_size

        def with_items() -> tf.data.Dataset:
            items = pipeline.batches_in_order(source, Share(size))
            columns = pipeline.decoded(source, items, size, None, source.finish)
            examples = min(size, source.known_examples or 1)
            batch_memory.check(columns.element_spec, source.name, examples, "--batch-size")
            return untuned(tf.data.Dataset.zip((items, columns)).prefetch(1))

        try:
            for items, columns in elements(with_items):
                inputs = {k: x for k, x in columns.items() if k not in (*LOSS_KEYS, LABELS)}
                yield Batch(inputs, source.identities(items, self._data.keep))
        except tf.errors.OpError:
            source.examine()  # It names the record, which TensorFlow does not.
            raise


def _hinted(settings: Settings, like: FittedState | None) -> Settings:
    """Returns the settings under which a text file is detected as a table, if the model's was."""
    return dataclasses.replace(
        settings,
        label_column="any" if encoder_of(like, TableEncoder) else None,
        text_column=like.settings.get("text_column") if like else None,
    )
