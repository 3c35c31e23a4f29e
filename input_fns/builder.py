"""Turns a source into an input_fn."""

import dataclasses
import functools
import secrets
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.model import padding
from estimator_kit.contract import receivers
from estimator_kit.contract.built import BuiltInputFn, InputCall, input_calls, recording_input_calls
from estimator_kit.contract.calling import name_of
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import DATA_FILE, INPUTS_KEY, MASK_KEY
from estimator_kit.contract.labels import LabelCoding, LabelColumn, PlacedLabel
from estimator_kit.contract.serving import Serving
from input_fns import diagnosis, export_inputs, labels, pipeline
from input_fns.augmentation import Augmentation
from input_fns.base.data_source import Source
from input_fns.base.findings import warn
from input_fns.base.fitted_state import FittedState
from input_fns.base.settings import Names, whole_number
from input_fns.batches import Batches
from input_fns.opening import open_source
from input_fns.order import without_autograph
from input_fns.preprocess import Preprocess


def input_fn_builder(
    source: Any,
    *,
    training: bool,
    seed: int | None = None,
    start_step: int | None = None,
    shuffle_buffer: int | None = None,
    preprocess: Callable[..., Any] | None = None,
    augment: Names | None = None,
    batch_size: int | None = None,
    always_pad: bool = False,
    feature_columns: Any = None,
) -> "SourceInputFn":
    """Returns an input_fn for a stock Estimator or TPUEstimator.

    Its features are a dict that also holds `MASK_KEY`; a source's lone array is named "inputs".

    Args:
        source: the result of `open_source`, or anything that it accepts.
        training: whether to shuffle and repeat. Otherwise each example comes once, in order. The
            last batch is then padded and masked on a TPU, and for a built model_fn.
        seed: fixes the training order. The default is the RunConfig's `tf_random_seed`.
        start_step: where in that order to begin. The default is the global step.
        shuffle_buffer: how many examples of a streamed source are mixed at a time.
        preprocess: a graph function of one example, from `features` to features, or from
            `features, labels` to both. It receives `training` too, if it names it.
        augment: any of "crop", "flip" and "colour". In training, they change the images before
            `preprocess` gets them.
        batch_size: for an Estimator whose `params` have none, such as a canned one.
        always_pad: pads an evaluation for your own model_fn too, which must honour the mask.
        feature_columns: opens data that is no source yet for these, as `open_source` does.
    """
    padding.watch_estimators()
    source = open_source(source, feature_columns=feature_columns)
    if training:
        source.fitted_itself = False  # It is the training data, so that was right.
    stage = None if preprocess is None else Preprocess(preprocess, training)
    return SourceInputFn(
        source.for_preprocess(stage),
        training,
        whole_number("seed", seed, minimum=0),
        whole_number("start_step", start_step, minimum=0),
        whole_number("shuffle_buffer", shuffle_buffer, minimum=1),
        stage,
        Augmentation.parse(augment),
        whole_number("batch_size", batch_size, minimum=1),
        always_pad,
    )


@dataclasses.dataclass(frozen=True)
class SourceInputFn(BuiltInputFn):
    """An input_fn of a source. Users may rely on `num_examples` and `serving_input_receiver_fn`."""

    batches_ahead = pipeline.BATCHES_AHEAD

    _source: Source
    repeats: bool
    _seed: int | None
    _start_step: int | None
    _shuffle_buffer: int | None
    _preprocess: Preprocess | None
    _augmentation: Augmentation | None
    _batch_size: int | None
    _always_pads: bool
    # Drawn once, as all hosts and all calls to `train` must agree on the order.
    _unseeded: int = dataclasses.field(default_factory=lambda: secrets.randbits(63))
    _whole_batches_of: int | None = None
    """The evaluation's batch size, if the model_fn knows no padding mask."""
    _skipped_examples: int = 0

    @property
    @override
    def source(self) -> Source:
        return self._source

    @property
    @override
    def num_examples(self) -> int:
        count = self._source.num_examples
        if self._whole_batches_of and not self.repeats:
            return count - count % self._whole_batches_of
        return count

    @override
    def example_specs(self) -> tuple[Any, Any]:
        return self._example_specs

    @functools.cached_property
    def _example_specs(self) -> tuple[Any, Any]:
        with tf.Graph().as_default(), recording_input_calls():  # It marks a trial call.
            batch = self({"batch_size": 1}).element_spec
        specs = tf.nest.map_structure(lambda each: tf.TensorSpec(each.shape[1:], each.dtype), batch)
        return specs if isinstance(specs, tuple) else (specs, None)

    def serving_input_receiver_fn(self) -> Any:
        """Gives `Estimator.export_saved_model` the raw inputs, their encoding and `preprocess`."""
        serving = plain = self.serving()
        if columns := self._source.feature_columns:
            serving = plain._replace(features=lambda x: columns.unpadded(plain.features(x)))
        receivers.class_names[tf.compat.v1.get_default_graph()] = serving.classes
        return receivers.receiver(serving)

    @override
    def serving(self) -> Serving:
        raw = export_inputs.serving_for(self._source, self._preprocess_of_evaluation)
        if not self._whole_batches_of:
            return raw
        is_lone = not isinstance(self.example_specs()[0], Mapping)

        def features(values: Mapping[str, Any]) -> Any:
            served = {name: x for name, x in raw.features(values).items() if name != MASK_KEY}
            return served[INPUTS_KEY] if is_lone else served

        return raw._replace(features=features)

    @override
    def for_evaluation(self) -> "SourceInputFn":
        once = dataclasses.replace(self, repeats=False, _preprocess=self._preprocess_of_evaluation)
        return once.without_mask(self._whole_batches_of) if self._whole_batches_of else once

    @override
    def without_mask(self, eval_batch_size: int) -> "SourceInputFn":
        bare = dataclasses.replace(self, _whole_batches_of=eval_batch_size)
        if not self.repeats and not bare.num_examples:
            raise UsageError(
                f"Your model_fn would count padding, and {name_of(self)} does not fill a batch "
                f"of {eval_batch_size:,}. Lower --eval-batch-size."
            )
        return bare

    @override
    def remainder(self) -> "SourceInputFn":
        return dataclasses.replace(self, _skipped_examples=self.num_examples)

    @property
    def _preprocess_of_evaluation(self) -> Preprocess | None:
        if self._preprocess is None:
            return None
        return dataclasses.replace(self._preprocess, training=False)

    @property
    def __name__(self) -> str:
        count = self._source.known_examples
        return self._source.name + ("" if count is None else f" ({count:,} examples)")

    @property
    @override
    def epoch_size(self) -> int:
        return self._source.known_examples or self.num_examples

    @override
    def sidecars(self) -> dict[str, str]:
        function = name_of(self._preprocess.function) if self._preprocess else None
        fitted_state = dataclasses.replace(
            self._source.fitted_state, preprocess=function, shuffle_seed=self._unseeded
        )
        return {DATA_FILE: fitted_state.to_json(), **self._source.sidecars()}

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
    def files_read_by_workers(self) -> Iterable[str]:
        return self._source.streamed_files()

    @override
    def label_extremes(self) -> list[PlacedLabel]:
        if self._preprocess and self._preprocess.takes_labels:  # It may have changed them.
            return []
        extremes = self._source.label_extremes(read_all=not self.repeats)
        return labels.as_classes(self._source, "", extremes)

    @override
    def label_columns(self) -> list[LabelColumn]:
        return [
            column._replace(extremes=labels.as_classes(self._source, column.name, column.extremes))
            for column in self._source.label_columns
        ]

    @override
    def label_counts(self, label: str, read_all: bool) -> dict[int, float] | None:
        return labels.counts(self._source, self._preprocess_of_evaluation, label, read_all)

    @override
    def label_scale(self, label: str) -> LabelCoding:
        return labels.scale(self._source, self._preprocess_of_evaluation, label)

    @property
    @override
    def label_codings(self) -> Mapping[str, LabelCoding]:
        return self._source.fitted_state.label_codings

    @override
    def code_labels(self, codings: Mapping[str, LabelCoding]) -> None:
        source = self._source
        source.fitted_state = dataclasses.replace(source.fitted_state, label_codings=codings)
        vars(self).pop("_example_specs", None)

    @property
    @override
    def id_counts(self) -> Mapping[str, int]:
        return self._source.id_counts

    @override
    def first_labels(self) -> Any:
        return diagnosis.first_labels(self._source, self._preprocess)

    @override
    def examine(self) -> list[PlacedLabel]:
        self._source.examine()
        extremes = diagnosis.check_values(self._source, self._preprocess)
        return labels.as_classes(self._source, "", extremes)

    @override
    def like(self, other: BuiltInputFn | str) -> "SourceInputFn":
        source, seed = self._source, self._unseeded
        if isinstance(other, str):
            fitted_state = FittedState.load(other)
            self._check_preprocess(fitted_state)
            if fitted_state.shuffle_seed is not None:
                seed = fitted_state.shuffle_seed
        else:
            assert isinstance(other, SourceInputFn)  # There is no other kind of built input_fn.
            fitted_state = other.source.fitted_state
        if fitted_state != source.fitted_state and source.reopen:
            source = source.reopen(fitted_state).for_preprocess(self._preprocess)
        held_out = fitted_state.settings.get("eval_fraction")
        if self.repeats and held_out and "eval_fraction" not in source.fitted_state.settings:
            raise UsageError(
                f"The run in {fitted_state.origin} holds out a part of its data. Open "
                f"{source.name} with eval_fraction={held_out} again, or give a new model directory."
            )
        source.fitted_itself = False
        return dataclasses.replace(self, _source=source, _unseeded=seed)

    def _check_preprocess(self, stored: FittedState) -> None:
        if stored.preprocess and not self._preprocess:
            raise UsageError(
                f"The model was trained with --preprocess ({stored.preprocess}). Give it again, "
                f"or a new --model-dir. {stored.origin} holds its name."
            )

    @override
    def __call__(
        self, params: Any, mode: str | None = None, input_context: Any = None
    ) -> tf.data.Dataset:
        """Returns this host's batches of `params["batch_size"]` examples."""
        if "batch_size" not in (params or {}):
            if not self._batch_size:
                raise UsageError(
                    "The input_fn needs params['batch_size']. Give input_fn_builder a batch_size, "
                    "or a TPUEstimator the batch size for this mode."
                )
            params = {"batch_size": self._batch_size}
        batches = Batches(
            source=self._source,
            repeats=self.repeats,
            seed=self._seed,
            unseeded=self._unseeded,
            start_step=self._start_step,
            shuffle_buffer=self._shuffle_buffer,
            preprocess=self._preprocess,
            augmentation=self._augmentation,
            always_pads=self._always_pads or bool(self._whole_batches_of),
            skipped_examples=self._skipped_examples,
        )
        dataset = batches.dataset(params, mode, input_context)
        has_labels = isinstance(dataset.element_spec, tuple)
        if has_labels and (self._source.label_columns or labels.class_values(self._source)):
            named = without_autograph(lambda x, y: (x, labels.for_model(self._source, y)))
            dataset = dataset.map(named)
        if self._whole_batches_of:
            dataset = dataset.map(_without_mask)
        if (calls := input_calls.get()) is not None:
            calls.append(InputCall(self, params["batch_size"], mode, dataset))
        elif self._source.fitted_itself:
            self._check_own_encoding(mode)
        return dataset

    def _check_own_encoding(self, mode: str | None) -> None:
        """Refuses to give a model data that it would misread. Outside an Estimator, it warns."""
        if mode == tf.estimator.ModeKeys.PREDICT and not self._source.fits_features:
            return
        message = (
            f"{self._source.name} is encoded by its own statistics, which a model trained on "
            "other data does not know. Use open_source(..., like=the training source)."
        )
        if mode in (tf.estimator.ModeKeys.EVAL, tf.estimator.ModeKeys.PREDICT):
            raise UsageError(message)
        self._source.fitted_itself = False
        warn(message)


def _without_mask(features: Mapping[str, Any], *any_labels: Any) -> Any:
    """Removes the padding mask from a batch.

    Weights and the labels' mask stay, as the model_fn must see them to honour them.
    """
    rest = {name: value for name, value in features.items() if name != MASK_KEY}
    bare = rest[INPUTS_KEY] if list(rest) == [INPUTS_KEY] else rest
    return (bare, *any_labels) if any_labels else bare
