"""Has `model_to_estimator` take the models that 1.15 took, and start them on every task."""

import copy
import tempfile
from typing import Any

import tensorflow as tf
from tensorflow_estimator.python.estimator import keras_lib

from estimator_kit.compat.patches import Patch, Scope

_IN_PLACE = "A subclassed model without `get_config` is built again in place"
_CHECK = Patch("estimator.keras_lib:_assert_valid_model", Scope.TF1, _IN_PLACE)
_CLONE = Patch("estimator.keras_lib:_clone_and_build_model", Scope.TF1, _IN_PLACE)
_INPUTS = Patch(
    "estimator.keras_lib:_convert_estimator_io_to_keras",
    Scope.TF1,
    "A model that names no inputs gets the features `input_1`, `input_2`… as a list",
)
_EVERY_TASK = "Every task starts from the Keras model's weights, and not only the chief"
_MODEL_FN = Patch("estimator.keras_lib:_create_keras_model_fn", Scope.TF1, _EVERY_TASK)
_CONVERSION = Patch("estimator.keras_lib:model_to_estimator", Scope.TF1, _EVERY_TASK)


def restore() -> None:
    """Applies this module's patches."""
    _CHECK.wrap(lambda *_: None)
    _CLONE.wrap(_in_place_without_a_config)
    _INPUTS.wrap(_with_numbered_inputs_in_order)
    _MODEL_FN.wrap(_note_the_model)
    _CONVERSION.wrap(_start_on_every_task)


def _in_place_without_a_config(
    clone: Any, mode: str, keras_model: Any, *args: Any, **kwargs: Any
) -> Any:
    """Keeps Keras from making up a configuration out of the constructor's arguments."""

    def refuse() -> None:
        raise NotImplementedError

    if keras_model._is_graph_network or type(keras_model).get_config != tf.keras.Model.get_config:
        return clone(mode, keras_model, *args, **kwargs)
    vars(keras_model)["get_config"] = refuse
    try:
        return clone(mode, keras_model, *args, **kwargs)
    finally:
        vars(keras_model).pop("get_config", None)


def _with_numbered_inputs_in_order(convert: Any, model: Any, features: Any, labels: Any) -> Any:
    inputs, *rest = convert(model, features, labels)
    if model.inputs is None and isinstance(inputs, dict):
        names = [f"input_{index + 1}" for index in range(len(inputs))]
        if set(names) == set(inputs):
            inputs = [inputs[name] for name in names]
    return inputs, *rest


def _note_the_model(create: Any, *args: Any) -> Any:
    model_fn = create(*args)
    model_fn.made_of = args[:3]
    return model_fn


def _start_on_every_task(convert: Any, *args: Any, **kwargs: Any) -> Any:
    """Gives another task a first checkpoint of its own, so that none writes over the chief's."""
    estimator = convert(*args, **kwargs)
    model, custom_objects, is_object_based = estimator._model_fn.made_of
    if model._is_graph_network and not estimator._warm_start_settings:
        config = copy.copy(estimator._config)
        config._model_dir = tempfile.mkdtemp()
        path = keras_lib._save_first_checkpoint(model, custom_objects, config, is_object_based)
        estimator._warm_start_settings = tf.compat.v1.estimator.WarmStartSettings(path)
    return estimator
