"""Reads data for an export to predict from: in order, a batch at a time, and without its labels."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.contract.calling import name_of
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import LOSS_KEYS, WEIGHT_KEY
from input_fns import batch_memory, detect, pipeline
from input_fns.base import formats
from input_fns.base.data_source import LABELS, Source
from input_fns.base.findings import Findings
from input_fns.base.fitted_state import FittedState, fitted_for
from input_fns.base.formats import Batch, PredictionData
from input_fns.base.session import elements
from input_fns.base.settings import Settings
from input_fns.opening import open_source
from input_fns.order import Share, untuned
from input_fns.reading import paths
from input_fns.sources.text_columns import feeding
from input_fns.sources.text_columns.columns import TextColumns


class Stream:
    """Tables and text reach an export raw, as it encodes them itself."""

    def __init__(
        self,
        data: Any,
        like: str | None,
        specs: Mapping[str, Any],
        keep: Sequence[str],
        batch_size: int,
        **settings: Any,
    ) -> None:
        """`like` is the export's `data.json`, if it has one, and `specs` are its inputs."""
        self._given, self._settings = data, settings
        parsed, state = Settings.parse(**settings), FittedState.load(like) if like else None
        kind, self.paths = "", list[str]()
        if not callable(data):
            label = "any" if state and state.kind == "table" else None  # Then text is a table.
            texts = state and state.settings.get("text_column")
            hinted = dataclasses.replace(parsed, label_column=label, text_column=texts or None)
            kind, self.paths = detect.resolve(paths.expand([data]), hinted)
        name = f"{name_of(data)}()" if callable(data) else data
        findings = Findings(parsed.skip_bad_records)
        self._data = PredictionData(
            self.paths, name, parsed, findings, state, specs, keep, batch_size
        )
        self._format = formats.every().get(kind)
        read_raw = self._format and self._format.raw_batches
        self._raw = read_raw(self._data) if read_raw else None
        self.is_serialized = kind == "tfrecord" and self._raw is not None
        stored = (fitted_for("table", state) or {}).get("text")
        self._text = TextColumns.from_json(stored) if stored else None
        self.classes: Any = None
        if state and not state.preprocess:
            labels = state.fitted.get("labels", ()) if state.kind == "table" else ()
            self.classes = {
                x["name"]: x["classes"] for x in labels if x["classes"]
            } or state.classes

    def answered(
        self, answer: Callable[[dict[str, Any]], Any], refusal: type[Exception]
    ) -> Iterator[tuple[Batch, Any]]:
        """Tries a refused batch one example at a time, to name or skip the bad ones."""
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
            seen, good = seen + batch.size, good + sum(each.size for each, _ in answers)
            yield from answers
        findings.report(name, good)

    def in_words(self, inputs: Mapping[str, Any], outputs: dict[str, Any]) -> dict[str, Any]:
        """Returns a batch's outputs, with those for a list of labels cut to size and named."""
        return feeding.in_words(self._text, inputs, outputs) if self._text else outputs

    def _open(self) -> Source:
        data, like = self._data, self._data.like
        if like and like.kind == "records":
            fields = {
                k: x for k, x in like.fitted["fields"].items() if k not in (LABELS, WEIGHT_KEY)
            }
            like = dataclasses.replace(like, fitted=like.fitted | {"fields": fields})
        if like and like.kind in ("table", "text"):
            raise UsageError(
                f"The model was trained on {like.kind} data. Give --data of that kind."
            )
        if self._format and self._format.open_unlabelled:
            return self._format.open_unlabelled(data.paths, data.name, data.settings, like)
        return open_source(self._given, like=like, **self._settings)

    def _decoded(self, source: Source) -> Iterator[Batch]:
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
