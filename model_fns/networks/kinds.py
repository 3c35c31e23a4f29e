"""Calls a network of any kind: a function, a factory, a Keras model, a JAX pair or stages."""

import inspect
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import keras_layers
from estimator_kit.contract.calling import call_with_accepted, check_signature, name_of
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import INPUTS_KEY
from model_fns.networks import jax_pair
from model_fns.networks.inputs import without_text
from model_fns.networks.stages import Stages, as_stages

ARGUMENTS = ("num_outputs", "training", "is_training", "params", "dtype", "feature_columns")
_FACTORY_ARGUMENTS = (*ARGUMENTS, "input_shape")


def check(network: Any) -> None:
    """Raises UsageError unless `call` can call this network."""
    _refuse_keras_3(network)
    if keras_layers.is_layer(network):
        raise UsageError(
            "A Keras model belongs to one graph, and an Estimator builds many. "
            "Give a function that makes the model."
        )
    if isinstance(network, list | Stages):
        stages = as_stages(network).stages
        for stage in stages:
            check(stage)
    elif isinstance(network, tuple) and len(network) == 2 and all(map(callable, network)):
        jax_pair.require_jax()
    elif not callable(network):
        raise UsageError(
            "A network is a function of the features, a function that returns a tf_keras model, "
            f"a JAX (init, apply) tuple or a list of stages, not {type(network).__name__}."
        )
    elif _is_factory(network):
        check_signature(network, "a model factory", 0, _FACTORY_ARGUMENTS)
    else:
        check_signature(network, "a network", 1, ARGUMENTS)


def describe(network: Any) -> str:
    """Returns what a message calls the network."""
    if isinstance(network, list | Stages):
        return f"{len(as_stages(network).stages)} stages"
    return "a JAX network" if isinstance(network, tuple) else name_of(network)


def call(network: Any, inputs: Any, offered: Mapping[str, Any]) -> Any:
    """Returns the network's outputs. It gets those of the `offered` arguments that it names."""
    if isinstance(network, list | Stages):
        for stage, placed in as_stages(network).placed(offered["params"]):
            with placed:
                inputs = call(stage, inputs, offered)
        return inputs
    if isinstance(network, tuple):
        init, apply = network
        return jax_pair.call(
            init, apply, _unwrap_single(without_text(inputs)), offered["training"], offered["dtype"]
        )
    if not _is_factory(network):
        return call_with_accepted(network, inputs, **offered)

    shapes = tf.nest.map_structure(_example_shape, _unwrap_single(inputs))
    # A functional model is built on placeholders, which have no place in a TPU's program.
    with tf.init_scope():
        made = call_with_accepted(network, **offered, input_shape=shapes)
    if keras_layers.is_layer(made):
        return made(_for_keras(made, inputs), training=offered["training"])
    check(made)
    return call(made, inputs, offered)


def takes_feature_columns(network: Any) -> bool:
    """Returns whether it is a function of the features that names `feature_columns`."""
    if not callable(network) or _is_factory(network):
        return False
    return "feature_columns" in inspect.signature(network).parameters


def _is_factory(network: Any) -> bool:
    """Returns whether it is a class, or a function without a parameter for the features."""
    if inspect.isclass(network):
        return True
    first = next(iter(inspect.signature(network).parameters.values()), None)
    return (
        first is None
        or first.name in _FACTORY_ARGUMENTS
        or first.default is not first.empty
        or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD)
    )


def _example_shape(batch: Any) -> tuple[int | None, ...] | None:
    return None if batch.shape.rank is None else tuple(batch.shape[1:].as_list())


def _unwrap_single(inputs: Any) -> Any:
    """Returns the value of a dict with one entry, and anything else as it is."""
    is_lone = isinstance(inputs, Mapping) and len(inputs) == 1
    return next(iter(inputs.values())) if is_lone else inputs


def _for_keras(model: Any, inputs: Any) -> Any:
    """Returns the inputs as a Keras model takes them: a dict if it names its inputs likewise."""
    names = getattr(model, "input_names", None) or ()
    if isinstance(inputs, Mapping) and names and set(inputs) >= set(names):
        return {name: inputs[name] for name in names}
    if isinstance(inputs, Mapping) and INPUTS_KEY in inputs:
        inputs = without_text(inputs)
    return _unwrap_single(inputs)


def _refuse_keras_3(network: Any) -> None:
    kind = network if inspect.isclass(network) else type(network)
    if any(
        base.__name__ == "Operation" and base.__module__.startswith("keras.")
        for base in kind.__mro__
    ):
        raise UsageError(keras_layers.KERAS_3_ADVICE)
