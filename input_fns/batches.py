"""Chooses the pipeline that one call of an input_fn gets: its order, its padding and its stages."""

import dataclasses
import functools
import os
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import padding
from estimator_kit.compat.tpu import tpu_context
from estimator_kit.contract.built import input_calls
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.infeed import check_infeed
from estimator_kit.topology import address_syntax
from input_fns import feature_columns, pipeline
from input_fns.augmentation import Augmentation
from input_fns.base import batch_memory
from input_fns.base.data_source import Source
from input_fns.base.indexed import IndexedSource
from input_fns.order import Plan, Share
from input_fns.preprocess import Preprocess

_STAGING_FOLDER = "staged-data"


@dataclasses.dataclass(frozen=True)
class Batches:
    """A source, and all that an input_fn knows of how to read it before it is called."""

    source: Source
    repeats: bool
    seed: int | None
    unseeded: int
    start_step: int | None
    shuffle_buffer: int | None
    preprocess: Preprocess | None
    augmentation: Augmentation | None
    always_pads: bool
    skipped_examples: int

    def dataset(self, params: Any, mode: str | None, input_context: Any) -> tf.data.Dataset:
        """Returns this host's batches, for the arguments of one call of an input_fn."""
        context, staging_dir = params.get("context"), None
        if context:
            mode = tpu_context.mode(context)
            if address_syntax.kind(tpu_context.master(context)) == "grpc":
                staging_dir = os.path.join(tpu_context.model_dir(context), _STAGING_FOLDER)
        elif consumer := padding.consumer.get():
            mode = mode or consumer.mode
        share = Share.for_call(params, input_context)
        batches = self._batches(share, mode, on_tpu=bool(context))
        augmented = None
        if self.repeats and self.augmentation:
            augmented = functools.partial(pipeline.augmented, self.augmentation, self._plan(share))
        columns = self.source.feature_columns
        then = feature_columns.transformation(columns, params, None) if columns else None
        dataset = pipeline.model_input(
            self.source, batches, share.batch_size, staging_dir, self.preprocess, augmented, then
        )
        spec = tf.nest.map_structure(
            lambda each: tf.TensorSpec([share.batch_size, *each.shape[1:]], each.dtype),
            dataset.element_spec,
        )
        features, label_spec = spec if isinstance(spec, tuple) else (spec, None)
        if label_spec is not None and label_spec.dtype == tf.string:
            raise UsageError(
                f"The labels of {self.source.name} are text. Name a numeric --label-column, or "
                "number them in a --preprocess function."
            )
        if context or not columns:
            check_infeed(features, label_spec)
        # A TPU's graph is also built to be checked, or to run on another machine.
        if not context and input_calls.get() is None:
            self._check_memory(spec, share.batch_size, mode)
        source, chunked = self.source, None
        is_plain = self.repeats and not self.preprocess and not augmented
        if is_plain and isinstance(source, IndexedSource) and not source.decoder():
            chunked = pipeline.in_chunks(source, self._plan(share), staging_dir, spec, then)
        dataset = dataset if chunked is None else chunked
        # A trial call is for the shapes, which a sparse feature would hide.
        if columns and not then and input_calls.get() is None:
            return feature_columns.with_sparse_lists(dataset, columns)
        return dataset

    def _check_memory(self, spec: Any, batch_size: int, mode: str | None) -> None:
        examples, size_flag = batch_size, "--eval-batch-size"
        if self.repeats:
            size_flag = "--train-batch-size"
        elif mode == tf.estimator.ModeKeys.PREDICT:  # Its batches are not padded.
            examples, size_flag = min(batch_size, self.source.known_examples or 1), "--batch-size"
        batch_memory.check(spec, self.source.name, examples, size_flag)

    def _plan(self, share: Share) -> Plan:
        seed = _first_given(self.seed, tf.compat.v1.get_default_graph().seed, self.unseeded)
        global_step = None if tf.executing_eagerly() else tf.compat.v1.train.get_global_step()
        first_step = _first_given(self.start_step, global_step, 0)
        return Plan(share, seed, first_step, self.shuffle_buffer)

    def _batches(self, share: Share, mode: str | None, on_tpu: bool) -> tf.data.Dataset:
        """Returns batches of the source's items, in the order and padding of this mode."""
        if self.repeats:
            return pipeline.shuffled_batches(self.source, self._plan(share))
        if self.skipped_examples:
            rest = self.source.in_order().skip(self.skipped_examples)
            return rest.batch(share.batch_size, drop_remainder=True)
        if mode == tf.estimator.ModeKeys.PREDICT:
            # TPUEstimator pads and trims by itself.
            return pipeline.batches_in_order(self.source, share)
        if on_tpu:  # It runs a set number of steps, and fails if the input ends first.
            padding.note_padding_on_a_tpu(lambda: self.source.num_examples)
            return pipeline.padded_batches(self.source, share, endless=True)
        if self._would_count_padding(share):
            return pipeline.batches_in_order(self.source, share)
        return pipeline.padded_batches(self.source, share, endless=False)

    def _would_count_padding(self, share: Share) -> bool:
        """Returns whether there may be padding, and a model_fn that takes it for examples."""
        consumer = padding.consumer.get()
        if not consumer or consumer.takes_padding or self.always_pads:
            return False
        examples = self.source.known_examples
        return not examples or examples % (share.batch_size * share.count) > 0


def _first_given(*choices: Any) -> Any:
    return next(choice for choice in choices if choice is not None)
