"""Takes a source's items to batches of static shape."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat.speed.sessions import CORES
from estimator_kit.contract.infeed import infeed_dtype
from estimator_kit.contract.keys import MASK_KEY, WEIGHT_KEY
from estimator_kit.process import memory
from input_fns.augmentation import Augmentation
from input_fns.base.data_source import LABELS, Columns, Source, Stage
from input_fns.base.indexed import IndexedSource
from input_fns.order import Plan, Share, batches_of_numbers, untuned, without_autograph
from input_fns.preprocess import Preprocess

_PARALLEL_BATCHES = min(CORES, 4)
_PREFETCHED_BATCHES = 2
BATCHES_AHEAD = _PARALLEL_BATCHES + _PREFETCHED_BATCHES
"""How many batches are made ready beside the one that the model has."""

_CHUNK_BYTES = 1 << 20
_MOST_IN_A_CHUNK = 64


def shuffled_batches(source: Source, plan: Plan) -> tf.data.Dataset:
    """Returns training's batches of items, which are all full and never end."""
    return source.shuffled(plan).batch(plan.share.batch_size, drop_remainder=True)


def batches_in_order(source: Source, share: Share) -> tf.data.Dataset:
    """Returns this host's items once, in batches of which the last may be short."""
    return share.taken_from(source.in_order()).batch(share.batch_size)


def padded_batches(source: Source, share: Share, endless: bool) -> tf.data.Dataset:
    """Returns full batches of items with their mask. If `endless`, masked ones follow for ever.

    Padding repeats a real example, so that no model meets an input that it cannot handle.
    """

    def pad(items: Any, real: bool) -> tuple[Any, tf.Tensor]:
        rows, count = tf.range(share.batch_size), _count(items)
        filled = tf.nest.map_structure(lambda x: tf.gather(x, tf.minimum(rows, count - 1)), items)
        return filled, tf.cast(tf.less(rows, count if real else 0), tf.float32)

    batches = batches_in_order(source, share).map(without_autograph(lambda items: pad(items, True)))
    if not endless:
        return batches
    filler = (
        source.in_order().take(1).batch(1).map(without_autograph(lambda items: pad(items, False)))
    )
    forever = without_autograph(lambda *batch: tf.data.Dataset.from_tensors(batch).repeat())
    return batches.concatenate(filler.flat_map(forever))


def decoded(
    source: Source, batches: tf.data.Dataset, batch_size: int, staging_dir: str | None, then: Stage
) -> tf.data.Dataset:
    """Loads and decodes batches of items, which may come with a mask, and applies `then`."""
    load, decode = source.loader(staging_dir), source.decoder()

    def loaded(items: Any, mask: tf.Tensor | None = None) -> Columns:
        return load(items) | ({} if mask is None else {MASK_KEY: mask})

    if decode is None:
        return _each_batch(batches, lambda *batch: then(loaded(*batch)))
    return _each_batch(_each_example(_each_batch(batches, loaded), decode, batch_size), then)


def model_input(
    source: Source,
    batches: tf.data.Dataset,
    batch_size: int,
    staging_dir: str | None,
    preprocess: Preprocess | None,
    augmented: Callable[[tf.data.Dataset], tf.data.Dataset] | None = None,
    transform: Callable[..., Any] | None = None,
) -> tf.data.Dataset:
    """Takes batches of items to the model's features and labels.

    The steps are: load, decode, finish, augment, preprocess, narrow to a TPU's dtypes, and the
    `transform` of feature columns.
    """

    def finish(columns: Columns) -> Columns:
        mask = {MASK_KEY: columns.pop(MASK_KEY)} if MASK_KEY in columns else {}
        return source.finish(columns) | mask

    def for_model(columns: Columns) -> Any:
        batch = _for_model(columns)
        if transform is None:
            return batch
        return transform(*batch) if isinstance(batch, tuple) else transform(batch)

    if preprocess is None and augmented is None:
        ready = decoded(source, batches, batch_size, staging_dir, lambda x: for_model(finish(x)))
        return untuned(ready.prefetch(_PREFETCHED_BATCHES))
    ready = decoded(source, batches, batch_size, staging_dir, finish)
    if augmented:
        ready = augmented(ready)
    if preprocess:
        ready = _each_example(ready, preprocess, batch_size)
    return untuned(_each_batch(ready, for_model).prefetch(_PREFETCHED_BATCHES))


def augmented(change: Augmentation, plan: Plan, batches: tf.data.Dataset) -> tf.data.Dataset:
    """Applies the augmentation to each batch, with its examples' numbers in the run."""
    places = plan.places().batch(plan.share.batch_size, drop_remainder=True)
    pairs = tf.data.Dataset.zip((batches, places))
    return _each_batch(pairs, lambda batch, place: change(batch, plan.seed, place))


def in_chunks(
    source: IndexedSource,
    plan: Plan,
    staging_dir: str | None,
    spec: Any,
    transform: Callable[..., Any] | None,
) -> tf.data.Dataset | None:
    """Returns training's input, made several batches at a time, or None if they are too large.

    `spec` is that of a batch. For small ones, the pipeline's own work would outweigh the step.
    """
    batch_bytes = memory.bytes_of(tf.nest.flatten(spec))
    count = min(_CHUNK_BYTES // max(batch_bytes, 1), _MOST_IN_A_CHUNK)
    size = plan.share.batch_size
    if count < 2:
        return None

    def split(*chunk: Any) -> Any:
        parts = tf.nest.map_structure(lambda x: tf.reshape(x, [count, size, *x.shape[1:]]), chunk)
        return parts if len(parts) > 1 else parts[0]

    numbers = batches_of_numbers(source.num_examples, plan, count * size)
    chunks = model_input(source, numbers, count * size, staging_dir, None, transform=transform)
    return chunks.map(without_autograph(split)).unbatch()


def narrowed(columns: Columns) -> Columns:
    """Casts each column to the dtype that a TPU's infeed takes for it."""
    return {name: tf.cast(x, infeed_dtype(x.dtype.name)) for name, x in columns.items()}


def _for_model(columns: Columns) -> Any:
    """Returns the features with their padding mask, paired with the labels if there are any."""
    features = narrowed(columns)
    if WEIGHT_KEY in features:
        weights = features[WEIGHT_KEY]
        with tf.control_dependencies(
            [tf.Assert(tf.reduce_all(weights >= 0), ["A weight is negative."])]
        ):
            features[WEIGHT_KEY] = tf.identity(weights)
    if MASK_KEY not in features:
        size = _static_count(features)
        features[MASK_KEY] = tf.ones([_count(features) if size is None else size])
    labels = features.pop(LABELS, None)
    return features if labels is None else (features, labels)


def _count(batch: Any) -> tf.Tensor:
    return tf.shape(tf.nest.flatten(batch)[0])[0]


def _static_count(batch: Any) -> int | None:
    # Under `--tf1`, an unknown size is a Dimension, and not None.
    return tf.compat.dimension_value(tf.nest.flatten(batch)[0].shape[0])


def _each_batch(batches: tf.data.Dataset, stage: Callable[..., Any]) -> tf.data.Dataset:
    return batches.map(without_autograph(stage), _PARALLEL_BATCHES, deterministic=True)


def _each_example(batches: tf.data.Dataset, stage: Stage, batch_size: int) -> tf.data.Dataset:
    whole = _static_count(batches.element_spec) is not None
    examples = batches.unbatch().map(
        without_autograph(lambda x: stage(x)), 2 * CORES, deterministic=True
    )
    return examples.batch(batch_size, drop_remainder=whole)
