"""Streams TFRecord files, and parses them a batch at a time."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.keys import WEIGHT_KEY
from estimator_kit.contract.labels import PlacedLabel
from estimator_kit.contract.serving import Serving
from estimator_kit.filesystem.locations import is_on_this_machine, local_path
from input_fns import order, pipeline
from input_fns.base import data_source
from input_fns.base.data_source import LABELS, Columns, Source, Stage
from input_fns.base.findings import BadRecord, Findings, warn
from input_fns.base.fitted_state import FittedState
from input_fns.base.formats import Batch, Format, PredictionData
from input_fns.base.settings import NAMING, Settings
from input_fns.preprocess import numbers_text_labels
from input_fns.sources.images.format_fitting import Fitter
from input_fns.sources.records import (
    counting,
    deepvariant,
    framing,
    parsing,
    record_fitting,
    runs,
    shards,
    survey,
)
from input_fns.sources.records.feature_lists import FeatureMap
from input_fns.sources.records.fields import Field
from input_fns.sources.records.labels import Numbering, RefusedLabel
from input_fns.sources.records.record_encoder import RecordEncoder

_MOST_IMBALANCE = 1.1


def _open_deepvariant(
    paths: list[str], name: str, settings: Settings, like: FittedState | None
) -> "RecordSource":
    """Opens the records that these dataset configs name."""
    configs = [deepvariant.read_config(path) for path in paths]
    records = [path for config in configs for path in config.paths]
    stated = sum(config.num_examples for config in configs)
    return RecordSource(records, ",".join(paths), settings, like, (paths[0], stated))


class RecordSource(Source):
    """TFRecord files. Small data is checked in full on opening, and large data when asked."""

    def __init__(
        self,
        paths: list[str],
        name: str,
        settings: Settings,
        like: FittedState | None,
        config: tuple[str, int] | None = None,
    ) -> None:
        """`config` is the path of a DeepVariant dataset config and the count that it states."""
        self._files, sizes = shards.compressions(paths), shards.sizes(paths)
        sample = survey.sample(self._files, settings.limit, shards.number_to_sample(paths))
        features = _features_in(sample, name, settings)
        config_path, self._stated_count = config or (None, 0)
        encoder, classes = record_fitting.encoder_and_classes(
            self._files,
            sum(sizes),
            features,
            config_path,
            settings,
            Fitter(name, like, settings.pretrained),
        )
        if like and encoder.example_info:
            deepvariant.check_same_channels(paths[0], config_path, encoder.example_info)
        self._is_deepvariant = encoder.is_deepvariant
        self._channels = deepvariant.kept_channels(encoder.example_info)
        # Data for prediction has no labels.
        self._keys = [
            key
            for key, field in encoder.fields.items()
            if key not in (LABELS, WEIGHT_KEY) or any(field.name in x for x in features)
        ]
        self._settings, self._sample, self._sizes = settings, sample, sizes
        self._records = [each.record.data for each in sample]
        self._record_bytes = sum(map(len, self._records)) / len(sample)
        self._whole_name = name
        self._read_as(encoder, classes)

    def _read_as(self, encoder: RecordEncoder, classes: list[str] | None) -> None:
        """Sets the source up to read by this encoder, and checks the first records."""
        self._encoder, self.num_classes = encoder, None
        state = FittedState(encoder, self._settings.shaping(), classes)
        side = self._settings.side
        name = side.named(self._whole_name) if side else self._whole_name
        super().__init__(name, state, Findings(self._settings.skip_bad_records))
        self._fields = {key: encoder.fields[key] for key in self._keys}
        is_numbered = any(field.is_numbered for field in self._fields.values())
        self._numbering = Numbering(state.classes or ()) if is_numbered else None
        self._all_runs = runs.estimated(self._files, self._sizes, self._records, self._stated_count)
        self._choose_side(counts=False)
        self._counted = self._decoded = self._are_images_plain = False
        self._refusal: RefusedLabel | None = None
        try:
            self._check_at_the_start(self._sample, sum(self._sizes))
        except RefusedLabel as refusal:
            self._refusal = refusal  # Until it is known who numbers the labels.

    @override
    def for_preprocess(self, preprocess: Stage | None) -> Source:
        """Leaves text labels as text for a function that turns them into numbers itself."""
        if self._numbering and numbers_text_labels(preprocess, self._example_specs):
            as_text = copy.copy(self)
            as_text._read_as(self._encoder.with_labels_as_text(), None)  # noqa: SLF001
            return as_text
        if self._refusal:
            raise self._refusal
        return self

    def _example_specs(self) -> dict[str, tf.TensorSpec]:
        with tf.Graph().as_default():
            batches = pipeline.batches_in_order(self, order.Share(1))
            specs = pipeline.decoded(self, batches, 1, None, self.finish).element_spec
        return {key: tf.TensorSpec(spec.shape[1:], spec.dtype) for key, spec in specs.items()}

    @property
    @override
    def num_examples(self) -> int:
        self._survey(decodes=False)
        return sum(run.examples for run in self._runs)

    @property
    @override
    def known_examples(self) -> int | None:
        if self._counted:
            return self.num_examples
        return None if self._settings.side else self._stated_count or None

    @override
    def label_extremes(self, read_all: bool) -> list[PlacedLabel]:
        if read_all:
            self._survey(decodes=False)
        return self.findings.label_extremes

    @override
    def examine(self) -> None:
        self._survey(decodes=True)

    @override
    def streamed_files(self) -> Iterable[str]:
        return self._files

    @override
    def place_of(self, number: int) -> str:
        for run in self._runs:
            if number < run.examples:
                unit = "good record" if self.skipped else "record"
                path = run.side.named(run.path) if run.side else run.path
                return f"{path}, {unit} {number + 1:,}"
            number -= run.examples
        return self.name

    @override
    def in_order(self) -> tf.data.Dataset:
        return runs.in_order(self._runs)

    @override
    def shuffled(self, plan: order.Plan) -> tf.data.Dataset:
        own, hosts = self._runs, plan.share.count
        shares = [sum(run.examples for run in own[host::hosts]) for host in range(hosts)]
        # With unequal files of their own, some hosts would repeat their examples more often.
        if max(shares) <= _MOST_IMBALANCE * min(shares):
            own, plan = own[plan.share.index :: hosts], plan.for_own_data()
        read, together = runs.reader(own), min(len(own), order.PARTS_PER_GROUP)
        # Threads cost more than they save on small records in plain local files.
        is_slow = any(run.compression or not local_path(run.path) for run in own)

        def mixed(numbers: tf.Tensor) -> tf.data.Dataset:
            return tf.data.Dataset.from_tensor_slices(numbers).interleave(
                read,
                together,
                num_parallel_calls=together if is_slow else None,
                deterministic=True if is_slow else None,
            )

        return order.shuffled_parts([run.examples for run in own], mixed, self._record_bytes, plan)

    @override
    def loader(self, staging_dir: str | None) -> Callable[[tf.Tensor], Columns]:
        return functools.partial(parsing.loaded, self._fields, self._numbering)

    @override
    def decoder(self) -> Stage | None:
        return parsing.decoder(self._fields, self._are_images_plain)

    @override
    def finish(self, columns: Columns) -> Columns:
        for key, field in self._fields.items():
            if key == WEIGHT_KEY and key in columns:
                columns[key] = tf.cast(columns[key], tf.float32)
            elif field.is_picture and key != LABELS:
                columns[key] = self._scaled(columns[key], field)
        return columns

    @override
    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        """An Example is read as the training records are, and needs no label."""
        fields = {key: x for key, x in self._fields.items() if key not in (LABELS, WEIGHT_KEY)}

        def from_examples(examples: tf.Tensor) -> Columns:
            columns, decode = parsing.loaded(fields, None, examples), parsing.decoder(fields)
            return self.finish(data_source.map_examples(decode, columns) if decode else columns)

        recipe = [step for key, field in fields.items() for step in self._steps(key, field)]
        return Serving(specs, dict, from_examples, recipe=recipe)

    def _steps(self, key: str, field: Field) -> Iterator[dict[str, Any]]:
        """Yields the steps of an export's recipe for one field."""
        does = "Read it from the record as in training, and decode it if it is an image."
        yield {"step": "parse", "does": does, "feature": key, "field": field.to_json()}
        if field.image_format and field.reading.has_step_in_records:
            yield field.image_format.as_step(key)
        if field.is_picture:
            if self._channels:
                does = "Keep these channels, counted from 0."
                yield {"step": "channels", "does": does, "feature": key, "keep": self._channels}
            yield data_source.scaling(key, *self._scaling(field))

    @override
    def identities(self, items: Any, names: Sequence[str]) -> dict[str, Any]:
        return parsing.values_named(items, names)

    def _scaling(self, field: Field) -> tuple[int, int]:
        """Returns the offset and the divisor of its pixels."""
        if self._is_deepvariant:
            return 128, 128
        return 0, field.image_format.white if field.image_format else 255

    def _scaled(self, pixels: tf.Tensor, field: Field) -> tf.Tensor:
        if self._channels:
            pixels = tf.gather(pixels, self._channels, axis=-1)
        offset, divisor = self._scaling(field)
        floats = tf.cast(pixels, tf.float32)
        if offset:
            floats -= float(offset)
        return floats / float(divisor)

    def _choose_side(self, counts: bool) -> None:
        """Sets the runs that are read: all, or with `--eval-fraction` those of one side."""
        self._runs = self._all_runs
        if side := self._settings.side:
            self._runs = runs.on_side(self._all_runs, side, self._whole_name, counts)

    def _check_at_the_start(self, sample: list[survey.Sampled], stored_bytes: int) -> None:
        """Checks all records if that is cheap or needed, or else the sample."""
        fields = self._fields.values()
        count = sum(run.length for run in self._all_runs)
        has_images = any(field.image_format for field in fields)
        most = data_source.MAX_CHECKED_IMAGES if has_images else data_source.MAX_CHECKED_RECORDS
        total_bytes = max(stored_bytes, count * self._record_bytes)
        is_small = count <= most and total_bytes <= data_source.MAX_CHECKED_BYTES
        is_cheap = is_on_this_machine(next(iter(self._files))) or len(self._files) == 1
        if (is_small and is_cheap) or self._settings.skip_bad_records or self._settings.limit:
            self._survey(decodes=True)
        elif is_cheap and any(field.is_padded for field in fields):
            self._survey(decodes=False)  # To count what is truncated.
        else:
            self._check_sample(sample)

    def _check_sample(self, sample: list[survey.Sampled]) -> None:
        with survey.checker(self._fields, self._numbering, self.findings, decodes=True) as checker:
            for path, record in sample:
                checker.accepts(path, record)
        if self.findings.truncated:
            self.findings.report(f"a sample of {self.name}", len(sample))

    def _survey(self, decodes: bool) -> None:
        """Counts all records, once. With `decodes`, it also decodes their images."""
        if self._decoded or (self._counted and not decodes):
            return
        name = self._whole_name
        findings = None if decodes else self._count_quickly(name)
        if findings is None:
            findings = Findings(self._settings.skip_bad_records)
            with survey.checker(self._fields, self._numbering, findings, decodes) as checker:
                self._all_runs = survey.survey(self._files, checker, self._settings.limit, name)
            self._are_images_plain = checker.are_images_plain
        count = sum(run.examples for run in self._all_runs)
        if not self._counted:
            findings.report(name, count)
            is_as_stated = self._stated_count in (0, count + findings.skipped)
            if not is_as_stated and not self._settings.limit:
                warn(f"{name} says {self._stated_count:,} examples, but there are {count:,}.")
        self._choose_side(counts=True)
        self.findings, self._counted, self._decoded = findings, True, decodes

    def _count_quickly(self, name: str) -> Findings | None:
        """Counts the records with TensorFlow, and returns what that found.

        It returns None where only a survey will do: to read masks, or to name a bad record.
        """
        if any(field.kind == "mask" for field in self._fields.values()):
            return None
        findings = Findings()
        try:
            self._all_runs = counting.count(
                self._all_runs, self._fields, self._numbering, self._record_bytes, findings, name
            )
        except tf.errors.OpError:
            return None
        return findings


def _features_in(sample: list[survey.Sampled], name: str, settings: Settings) -> list[FeatureMap]:
    """Returns the feature maps of the sample's readable records, of which there must be one."""
    features, findings = [], Findings(settings.skip_bad_records)
    for path, record in sample:
        try:
            features.append(survey.features_of(record))
        except BadRecord as problem:
            findings.bad(survey.place(path, record), problem)
    if not features:
        findings.report(name, 0)
    return features


def _serialized(data: PredictionData) -> Iterator[Batch] | None:
    """Returns batches of serialized records, for the export to parse.

    It returns None if the run's own way of reading records should be used instead.
    """

    def whole() -> Iterator[bytes]:
        for path in data.paths:
            for record in framing.records(path, framing.compression_of(path)):
                if record.damage:
                    data.findings.bad(survey.place(path, record), record.damage)
                else:
                    yield record.data

    if data.like and not data.like.encoder.is_exclusive and not data.takes_one_text:
        return None
    batches = data.batched(whole())
    return (Batch({"examples": x}, parsing.values_named(x, data.keep)) for x in batches)


_SETTINGS = (*NAMING, "image_size", "sequence_length")
_NAMES = r"tfrec|\.records?$|-\d{5}-of-\d{5}$"
TFRECORD = Format(RecordSource, _SETTINGS, _NAMES, raw_batches=_serialized)
DEEPVARIANT = Format(_open_deepvariant, _SETTINGS, r"\.pbtxt$", deepvariant.is_config)
