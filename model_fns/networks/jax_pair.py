"""A JAX `(init, apply)` pair as TensorFlow ops and variables."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.model import dropout, stablehlo
from estimator_kit.compat.tpu import accelerators
from estimator_kit.contract.errors import UsageError

_v1 = tf.compat.v1

Function = Callable[..., Any]

_TRAINING_ARGUMENTS = ("training", "train", "is_training")


def require_jax() -> Any:
    """Imports and returns JAX, or raises a UsageError that says how to install it."""
    accelerators.skip_metadata_query()
    try:
        return importlib.import_module("jax")
    except ImportError as error:
        raise UsageError(
            f"A JAX network needs JAX ({error}). Run: pip install 'estimator-kit[jax]'"
        ) from None


def call(init: Function, apply: Function, inputs: Any, training: bool, dtype: tf.DType) -> Any:
    """Makes a variable for each weight that `init` returns, and returns the outputs of `apply`."""
    jax = require_jax()
    inputs = tf.nest.map_structure(_to_32_bits, inputs)
    # stax's init takes a shape and returns one too. Flax's and Haiku's take an example.
    init_names = list(inspect.signature(init).parameters)
    is_stax = len(init_names) > 1 and "shape" in init_names[1]
    example = tf.nest.map_structure(_example, inputs)

    def initial(key: Any) -> Any:
        if is_stax:
            _, weights = init(key, (-1, *example.shape[1:]))
            return weights
        return init(key, example)

    layout = jax.eval_shape(initial, np.zeros(2, np.uint32))
    leaves, tree = jax.tree_util.tree_flatten_with_path(layout)
    variables = _variables(leaves, lambda key: jax.tree_util.tree_leaves(initial(key)))

    def run(values: list[Any], x: Any, key: Any) -> Any:
        names = list(inspect.signature(apply).parameters)
        weights = jax.tree_util.tree_unflatten(tree, values)
        named: dict[str, Any] = {name: training for name in _TRAINING_ARGUMENTS if name in names}
        if names[1:2] == ["rng"]:
            return apply(weights, key, x, **named)
        if is_stax or "rng" in names:
            named["rng"] = key
        return apply(weights, x, **named)

    values = [tf.cast(x, dtype) if x.dtype.is_floating else x.read_value() for x in variables]
    # An export takes any number of examples.
    shapes = tf.nest.map_structure(
        lambda x: None if x.shape[:1].is_fully_defined() else "b, ...", inputs
    )
    key = _key(dropout.uniform([2])) if training else tf.zeros([2], tf.uint32)
    return _converted(run, polymorphic_shapes=[None, shapes, None])(values, inputs, key)


def _variables(leaves: list[tuple[Any, Any]], initial: Function) -> list[tf.Variable]:
    """Returns a variable for each leaf. One call of `initial` gives all their first values."""

    @functools.cache
    def values() -> list[tf.Tensor]:
        return _converted(initial, with_gradient=False)(_key(tf.random.uniform([2])))

    with _v1.variable_scope(None, default_name="jax"):
        return [
            _v1.get_variable(
                "/".join(map(_name_of, path)) or "weights",
                leaf.shape,
                tf.as_dtype(leaf.dtype),
                initializer=lambda *_, index=index, **__: values()[index],
                trainable=tf.as_dtype(leaf.dtype).is_floating,
            )
            for index, (path, leaf) in enumerate(leaves)
        ]


def _converted(function: Function, **options: Any) -> Function:
    """Returns a JAX function as a TensorFlow one, in a form that this TensorFlow can read."""
    jax2tf = importlib.import_module("jax.experimental.jax2tf")
    if tf.__version__.startswith("2.15."):
        # Its StableHLO reader is older than any JAX that installs beside it can write for.
        options["native_serialization"] = False
    else:
        stablehlo.match_tensorflow(require_jax())
        options["native_serialization_platforms"] = ("cpu", "cuda", "tpu")
    return jax2tf.convert(function, **options)


def _key(fractions: tf.Tensor) -> tf.Tensor:
    """Turns two random fractions into a JAX key. Floats are what every device can draw."""
    return tf.cast(tf.cast(fractions * 2**24, tf.int32), tf.uint32)


def _to_32_bits(feature: tf.Tensor) -> tf.Tensor:
    return tf.cast(feature, tf.int32) if feature.dtype == tf.int64 else feature


def _example(feature: tf.Tensor) -> Any:
    """Returns one example of zeros for `init`. Floats are float32, so that the weights are too."""
    dtype = np.float32 if feature.dtype.is_floating else feature.dtype.as_numpy_dtype
    return np.zeros([1, *feature.shape[1:]], dtype)


def _name_of(key: Any) -> str:
    """Spells one step of a path in JAX's tree of weights as a part of a variable's name."""
    name = next(getattr(key, each) for each in ("key", "idx", "name") if hasattr(key, each))
    return "".join(x if x.isascii() and (x.isalnum() or x in "_./") else "_" for x in str(name))
