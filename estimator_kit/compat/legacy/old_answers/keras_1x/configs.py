"""Gives configs the keys that they had, so that old code can read them and 1.15 can load them."""

import inspect
import json
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import Function, patch, restores

# The keys that a class's config has gained, with the values at which they change nothing.
_GAINED: dict[str, dict[str, Any]] = {
    "engine.functional:Functional": {"trainable": True},
    "engine.input_layer:InputLayer": {"optional": False},
    "layers.attention.attention:Attention": {"score_mode": "dot"},
    "layers.convolutional.base_conv:Conv": {"groups": 1},
    "layers.pooling.base_global_pooling1d:GlobalPooling1D": {"keepdims": False},
    "layers.pooling.base_global_pooling2d:GlobalPooling2D": {"keepdims": False},
    "layers.pooling.base_global_pooling3d:GlobalPooling3D": {"keepdims": False},
    "layers.regularization.alpha_dropout:AlphaDropout": {"seed": None},
    "layers.regularization.gaussian_dropout:GaussianDropout": {"seed": None},
    "layers.regularization.gaussian_noise:GaussianNoise": {"seed": None},
    "losses:BinaryCrossentropy": {"axis": -1},
    "losses:CategoricalCrossentropy": {"axis": -1},
    "losses:SparseCategoricalCrossentropy": {"ignore_class": None},
    "metrics.probabilistic_metrics:CategoricalCrossentropy": {"axis": -1},
    "metrics.confusion_metrics:AUC": {
        "multi_label": False, "num_labels": None, "label_weights": None, "from_logits": False,
    },
    "metrics.confusion_metrics:SensitivitySpecificityBase": {"class_id": None},
    "metrics.iou_metrics:MeanIoU": {
        "ignore_class": None, "sparse_y_true": True, "sparse_y_pred": True, "axis": -1,
    },
    "metrics.probabilistic_metrics:SparseCategoricalCrossentropy": {"ignore_class": None},
    "optimizers.legacy.ftrl:Ftrl": {"beta": 0},
    "optimizers.schedules.learning_rate_schedule:CosineDecay": {
        "warmup_target": None, "warmup_steps": 0,
    },
}  # fmt: skip
_SCALINGS = {
    patch(f"initializers.initializers_v1:{name}.__new__", "It made a VarianceScaling"): settings
    for name, settings in {
        "HeNormal": (2.0, "truncated_normal"),
        "HeUniform": (2.0, "uniform"),
        "LecunNormal": (1.0, "truncated_normal"),
        "LecunUniform": (1.0, "uniform"),
    }.items()
}


def restore() -> None:
    """Has the initializers that were functions give what they gave."""
    for each, settings in _SCALINGS.items():
        each.set(_scaling(*settings))


def _scaling(scale: float, distribution: str) -> Function:
    initializer = tf.compat.v1.variance_scaling_initializer
    return staticmethod(lambda _, seed=None: initializer(scale, "fan_in", distribution, seed))


def _leave_out(target: str, gained: dict[str, Any]) -> None:
    @restores(f"{target}.get_config", f"It had no `{'`, `'.join(gained)}`")
    def get_config(today: Function, *args: Any) -> dict[str, Any]:
        items = today(*args).items()
        return {key: value for key, value in items if key not in gained or value != gained[key]}


@restores("losses:LossFunctionWrapper.get_config", "It did not name the function")
def _of_loss(today: Function, loss: Any) -> dict[str, Any]:
    config = today(loss)
    if type(loss).__name__ != "LossFunctionWrapper":
        config.pop("fn", None)
    if config.get("label_smoothing") == 0:
        config["label_smoothing"] = 0
    return config


# After the above, as some of these classes inherit it.
for _target, _gained in _GAINED.items():
    _leave_out(_target, _gained)


@restores("metrics.confusion_metrics:AUC.get_config", "It always listed the thresholds")
def _of_auc(today: Function, metric: Any) -> dict[str, Any]:
    return {**today(metric), "thresholds": metric.thresholds[1:-1]}


@restores("layers.attention.base_dense_attention:BaseDenseAttention.get_config", "It had `causal`")
def _of_attention(today: Function, layer: Any) -> dict[str, Any]:
    config = {**today(layer), "causal": layer.causal}
    if not layer.dropout:
        del config["dropout"]
    return config


@restores("engine.sequential:Sequential.get_config", "Its first layer stood for the input")
def _of_sequential(today: Function, model: Any) -> dict[str, Any]:
    config = today(model)
    layers = config["layers"]
    if len(layers) > len(model.layers) > 0:
        shape = layers.pop(0)["config"].get("batch_input_shape")
        layers[0]["config"].setdefault("batch_input_shape", shape)
    return config


@restores(
    "layers.core.lambda_layer:Lambda._serialize_function_to_config",
    "It could save a function of TensorFlow, such as `tf.sigmoid`",
)
def _of_function(today: Function, layer: Any, inputs: Any, allow_raw: bool = False) -> Any:
    """Saves a call by name instead, as TensorFlow's functions now hold what JSON cannot."""
    if names := getattr(inspect.unwrap(inputs), "_tf_api_names_v1", None):
        by_name = f"__import__('tensorflow.compat.v1').compat.v1.{names[0]}"
        inputs = eval(f"lambda x, **options: {by_name}(x, **options)", {"__name__": "builtins"})
    return today(layer, inputs, allow_raw)


@restores("saving.saving_api:get_save_format", "A file that ended in `.keras` was HDF5")
def _save_format(today: Function, filepath: Any, save_format: str | None) -> str:
    chosen = today(filepath, save_format)
    return "h5" if chosen == "keras" else chosen


@restores("saving.saving_api:save_weights,load_weights", "`.weights.h5` was no format of its own")
def _in_the_old_format(today: Function, *args: Any, **kwargs: Any) -> Any:
    return getattr(today.__globals__["legacy_sm_saving_lib"], today.__name__)(*args, **kwargs)


@restores("engine.training:Model.to_yaml", "It worked")
def _to_yaml(_: Function, model: Any, **kwargs: Any) -> str:
    import yaml

    return yaml.safe_dump(json.loads(model.to_json()), **kwargs)


@restores(
    "saving.legacy.model_config:model_from_yaml", "It worked. Of Python's tags, it reads tuples"
)
def _from_yaml(_: Function, yaml_string: str, custom_objects: Any = None) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    def as_list(loader: Any, node: Any) -> Any:
        return loader.construct_sequence(node)

    Loader.add_constructor("tag:yaml.org,2002:python/tuple", as_list)
    text = json.dumps(yaml.load(yaml_string, Loader))
    return tf.keras.models.model_from_json(text, custom_objects)
