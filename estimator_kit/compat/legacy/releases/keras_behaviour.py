"""Has Keras draw weights, name variables, feed models and save them as the named release did."""

import contextlib
import re
import traceback
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers import layer_seeds
from estimator_kit.compat.legacy.releases import history

_MODEL = "keras.engine.training:Model"
_UNCHECKED = "it did not hold its inputs to the shapes that it was built for"
_INPUT_SPECS = {
    release: history.patch(release, f"keras.engine.{model}.input_spec", _UNCHECKED)
    for release, model in (("2.4", "functional:Functional"), ("2.7", "sequential:Sequential"))
}


def restore() -> None:
    """Applies the changes that `history` cannot, as they wrap no function."""
    for release, patch in _INPUT_SPECS.items():
        if history.is_before(release):
            patch.set(
                property(
                    lambda model: vars(model).get("_manual_input_spec"),
                    lambda model, spec: setattr(model, "_manual_input_spec", spec),
                )
            )


@history.before(
    "2.10",
    "keras.backend:RandomGenerator.__init__",
    "an initializer drew anew for each variable, and obeyed `tf.random.set_seed`",
)
def _draw_anew(
    initialize: Any, generator: Any, seed: Any = None, rng_type: Any = None, **kwargs: Any
) -> None:
    repeats_itself = seed is not None and history.is_before("2.7")
    if rng_type == "stateless" and not repeats_itself:
        rng_type = "legacy_stateful"
    initialize(generator, seed, rng_type, **kwargs)


@history.before(
    "2.10", "keras.initializers.initializers:Initializer._warn_reuse", "reusing one was harmless"
)
def _say_nothing(*_: Any) -> None:
    pass


@history.before(
    "2.7", "keras.backend:RandomGenerator.make_legacy_seed", "a layer's seed did not count up"
)
def _the_same_seed(_: Any, generator: Any) -> Any:
    return generator._seed


history.before("2.7", f"keras.{layer_seeds.MASKS}", layer_seeds.REASON)(layer_seeds.draw_masks)
for _layer in layer_seeds.NOISE_LAYERS:
    history.before("2.7", f"keras.{_layer}", layer_seeds.REASON)(layer_seeds.add_noise)


_NUMBERED = "cells were numbered, as in `lstm_1/lstm_cell_1/kernel`"


@history.before("2.13", "keras.layers.rnn.gru:GRU.__init__", _NUMBERED)
@history.before("2.13", "keras.layers.rnn.gru_v1:GRU.__init__", _NUMBERED)
@history.before("2.13", "keras.layers.rnn.lstm:LSTM.__init__", _NUMBERED)
@history.before("2.13", "keras.layers.rnn.lstm_v1:LSTM.__init__", _NUMBERED)
@history.before("2.13", "keras.layers.rnn.simple_rnn:SimpleRNN.__init__", _NUMBERED)
def _number_the_cell(initialize: Any, layer: Any, *args: Any, **kwargs: Any) -> None:
    initialize(layer, *args, **kwargs)
    layer.cell._init_set_name(None)


@history.before("2.2", "keras.backend:name_scope", "a cell's variables were like `lstm/kernel`")
def _unless_for_a_cell(name_scope: Any, name: str) -> Any:
    callers = (frame.f_globals["__name__"] for frame, _ in traceback.walk_stack(None))
    caller = next(each for each in callers if not each.startswith("estimator_kit."))
    is_for_a_cell = caller.endswith((".base_rnn", ".stacked_rnn_cells"))
    return contextlib.nullcontext() if is_for_a_cell else name_scope(name)


@history.before("2.7", "keras.engine.base_layer_v1:to_snake_case", "so were `tf.layers` and cells")
@history.before(
    "2.7", "keras.utils.generic_utils:to_snake_case", "ConvLSTM2D was named `conv_lst_m2d`"
)
def _split_before_digits(convert: Any, name: str) -> str:
    return convert(re.sub(r"(?<=[^_])(?=[A-Z]\d)", "_", name))


@history.before(
    "2.7",
    f"{_MODEL}.train_step,test_step,predict_step",
    "a batch of scalars became a column",
)
def _feed_columns(step: Any, model: Any, data: Any) -> Any:
    return step(model, tf.nest.map_structure(_as_column, data))


def _as_column(batch: Any) -> Any:
    is_flat = isinstance(batch, tf.Tensor) and batch.shape.rank == 1
    return tf.expand_dims(batch, -1) if is_flat else batch


_PLAIN = "a serialized object had only a `class_name` and a `config`"


@history.before("2.12", "keras.saving.serialization_lib:in_tf_saved_model_scope", _PLAIN)
@history.before("2.12", "keras.saving.legacy.saved_model.utils:in_tf_saved_model_scope", _PLAIN)
def _use_the_old_format(_: Any) -> bool:
    return True


@history.before(
    "2.13", "keras.saving.saving_api:get_save_format", "a file that ended in `.keras` was HDF5"
)
def _prefer_hdf5(get: Any, filepath: Any, save_format: str | None) -> str:
    chosen = get(filepath, save_format)
    return "h5" if chosen == "keras" and save_format != "keras_v3" else chosen


@history.before(
    "2.12", "keras.saving.saving_api:save_weights", "`.weights.h5` was no format of its own"
)
def _save_weights(save: Any, *args: Any, **kwargs: Any) -> Any:
    return save.__globals__["legacy_sm_saving_lib"].save_weights(*args, **kwargs)


@history.before(
    "2.12", "keras.saving.saving_api:load_weights", "`.weights.h5` was no format of its own"
)
def _load_weights(load: Any, *args: Any, **kwargs: Any) -> Any:
    return load.__globals__["legacy_sm_saving_lib"].load_weights(*args, **kwargs)


@history.before(
    "2.16",
    "keras.engine.input_layer:InputLayer.get_config",
    "it had no `optional`, and refused one",
)
def _without_optional(get_config: Any, layer: Any) -> dict[str, Any]:
    return {key: x for key, x in get_config(layer).items() if (key, x) != ("optional", False)}


@history.before(
    "2.12", "tensorflow:keras.utils.deserialize_keras_object", "it was what is now `utils.legacy`'s"
)
def _deserialize(_: Any, *args: Any, **kwargs: Any) -> Any:
    if "config" in kwargs:
        kwargs["identifier"] = kwargs.pop("config")
    return tf.keras.utils.legacy.deserialize_keras_object(*args, **kwargs)
