"""The old answers of `tf.data`."""

import contextlib
import secrets
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops import dataset_ops, shuffle_op

from estimator_kit.compat.legacy.old_answers.namespace import Function
from estimator_kit.compat.legacy.old_answers.signatures import OldArguments
from estimator_kit.compat.legacy.releases import history, lost_functions
from estimator_kit.compat.patches import Patch, Scope

_NO_SEED = 87654321  # What TensorFlow takes for the seed of a graph that has none.
_NO_EFFECT = "It only tuned or measured speed, so it is accepted and has no effect"
_MEASURING = Patch(
    "tensorflow:compat.v1.data.experimental.latency_stats,bytes_produced_stats",
    Scope.TF1,
    _NO_EFFECT,
    adds=True,
)
_OPTIONS = Patch(
    "tensorflow:compat.v1.data.experimental.MapVectorizationOptions,StatsOptions,StatsAggregator",
    Scope.TF1,
    _NO_EFFECT,
    adds=True,
)
_OPTIONAL = Patch(
    "python.data.ops.optional_ops:Optional.none_from_structure,value_structure",
    Scope.TF1,
    "Are now `empty` and `element_spec`",
    adds=True,
)
_GENERATOR = Patch(
    "python.data.ops.from_generator_op:_from_generator",
    Scope.TF1,
    "A single output without a shape was cast by NumPy too, which takes 1.0 for an integer",
)
_MUTABLE = history.patch(
    "2.5",
    "python.data.ops.dataset_ops:DatasetV2.options",
    "and in 1.15, what it returned could be changed, to no effect",
)
_SHUFFLE = Patch(
    "python.data.ops.shuffle_op:_shuffle",
    Scope.TF1,
    "Without a graph, its seed was drawn once, and each loop over it began with the same order",
)
_ITERATE = Patch(
    "python.data.ops.dataset_ops:DatasetV2.__iter__", Scope.TF1, "Starts such a shuffle afresh"
)
_MAP = Patch("python.data.ops.dataset_ops:DatasetV1.map", Scope.LEGACY, "`name` came fourth")


def restore() -> None:
    """Patches what releases of 2.x need too."""
    if history.is_before("2.5"):
        _MUTABLE.wrap(_mutable_options)
    _MAP.wrap(OldArguments(without="synchronous use_unbounded_threadpool"))


def restore_for_tensorflow_1() -> None:
    """Brings back what `tf.data` has lost."""
    _GENERATOR.wrap(_from_generator)
    _SHUFFLE.wrap(_shuffle)
    _ITERATE.wrap(_iterate)
    _MEASURING.set(*(lost_functions.no_statistics for _ in _MEASURING.names))
    _OPTIONS.set(*(lost_functions.Settings for _ in _OPTIONS.names))
    _OPTIONAL.set(
        staticmethod(lambda value_structure: tf.experimental.Optional.empty(value_structure)),
        property(lambda optional: optional.element_spec),
    )


def _from_generator(today: Function, generator: Any, types: Any, shapes: Any, *others: Any) -> Any:
    """Wraps a single output in a tuple, which gets the old conversion. That is faster, too."""
    if not isinstance(types, tf.DType | str) or (shapes is not None and tf.TensorShape(shapes)):
        return today(generator, types, shapes, *others)

    def in_tuples(*args: Any) -> Any:
        return ((each,) for each in generator(*args))

    return today(in_tuples, (types,), None, *others).map(lambda only: only)


def _mutable_options(today: Function, dataset: Any) -> Any:
    return tf.data.Options().merge(today(dataset))


def _shuffle(today: Function, dataset: Any, size: Any, seed: Any, *args: Any, **kwargs: Any) -> Any:
    if seed is None and tf.executing_eagerly() and tf.compat.v1.get_seed(0)[0] == _NO_SEED:
        seed = secrets.randbits(31)
    return today(dataset, size, seed, *args, **kwargs)


def _iterate(today: Function, dataset: Any) -> Any:
    """Iterates over a copy of a shuffled dataset, as the original counts its iterations."""
    stages = _stages(dataset) if tf.executing_eagerly() else []
    is_shuffled = any(isinstance(each, shuffle_op._ShuffleDataset) for each in stages)
    # A copy would have its own copies of variables.
    if is_shuffled and not any(map(_captures_a_resource, stages)):
        with contextlib.suppress(tf.errors.OpError):  # It holds more than 2 GB.
            policy = tf.data.experimental.ExternalStatePolicy.IGNORE
            graph = dataset._as_serialized_graph(external_state_policy=policy)
            made = tf.raw_ops.DatasetFromGraph(graph_def=graph)
            original, dataset = dataset, dataset_ops._VariantDataset(made, dataset.element_spec)
            dataset._original = original  # It keeps the Python functions alive.
    return today(dataset)


def _stages(dataset: Any) -> list[Any]:
    """Returns a dataset and all that it is made from."""
    dataset = getattr(dataset, "_dataset", dataset)
    return [dataset, *(stage for each in dataset._inputs() for stage in _stages(each))]


def _captures_a_resource(dataset: Any) -> bool:
    captured = [x for each in dataset._functions() for x in each.function.captured_inputs]
    return any(each.dtype in (tf.resource, tf.variant) for each in captured)
