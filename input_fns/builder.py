"""Turns a source into an input_fn."""

import dataclasses
import math
import secrets
from typing import Any

import tensorflow as tf

from estimator_kit.compat import tpu_context
from estimator_kit.contract import MASK_KEY, UsageError
from input_fns import order
from input_fns.sources import open_source
from input_fns.sources.arrays import ArraySource


def input_fn_builder(source: Any, *, training: bool, seed: int | None = None) -> "BuiltInputFn":
    """Returns an input_fn for a stock Estimator or TPUEstimator.

    Its features are a dict that also holds `MASK_KEY`; a source's lone array is named "inputs".

    Args:
        source: the result of `open_source`, or anything that it accepts.
        training: whether to shuffle and repeat, carrying on from the global step. Otherwise each
            example comes once, in order, and the last batch is padded and masked.
        seed: fixes the training order. The default is the RunConfig's `tf_random_seed`.
    """
    return BuiltInputFn(open_source(source), training, seed)


@dataclasses.dataclass(frozen=True)
class BuiltInputFn:
    _source: ArraySource
    repeats: bool
    _seed: int | None
    # Drawn once, as all hosts and all calls to `train` must agree on the order.
    _unseeded: int = dataclasses.field(default_factory=lambda: secrets.randbits(63))

    @property
    def num_examples(self) -> int:
        return self._source.num_examples

    @property
    def label_range(self) -> tuple[int, int] | None:
        labels = self._source.labels
        if labels is None or labels.dtype.kind not in "iu":
            return None
        return int(labels.min()), int(labels.max())

    @property
    def __name__(self) -> str:
        return f"{self._source.name} ({self.num_examples:,} examples)"

    def __call__(self, params: Any, mode: str | None = None) -> tf.data.Dataset:
        if "batch_size" not in params:
            raise UsageError(
                "The input_fn needs params['batch_size']. Give an Estimator "
                "params={'batch_size': ...}, or a TPUEstimator the batch size for this mode."
            )
        context = params.get("context")
        if context:
            mode = tpu_context.mode(context)
        remote = bool(context) and tpu_context.master(context).startswith("grpc://")
        read = self._source.reader(remote)

        @tf.autograph.experimental.do_not_convert
        def load(numbers: tf.Tensor) -> Any:
            # Padding repeats a real example, so that no model meets an input it cannot handle.
            features, labels = read(tf.maximum(numbers, 0))
            features[MASK_KEY] = tf.cast(tf.not_equal(numbers, order.PADDING), tf.float32)
            return features if labels is None else (features, labels)

        batches = self._batches(order.Share.of(params), mode, on_tpu=bool(context))
        options = tf.data.Options()
        # There is nothing to tune, and the tuner's thread can hold up closing for a minute.
        options.autotune.enabled = False
        return batches.map(load).prefetch(2).with_options(options)

    def _batches(self, share: order.Share, mode: str | None, on_tpu: bool) -> tf.data.Dataset:
        if self.repeats:
            seeds = (self._seed, tf.compat.v1.get_default_graph().seed, self._unseeded)
            seed = next(seed for seed in seeds if seed is not None)
            step = None if tf.executing_eagerly() else tf.compat.v1.train.get_global_step()
            first_step = 0 if step is None else step
            return order.shuffled_forever(self.num_examples, share, seed, first_step)
        if mode == tf.estimator.ModeKeys.PREDICT:
            return order.once(self.num_examples, share)  # TPUEstimator pads and trims by itself.
        batches = order.once_then_padding(self.num_examples, share)
        # A TPU runs a set number of steps, and fails if the input ends first.
        return batches if on_tpu else batches.take(math.ceil(self.num_examples / share.batch_size))
