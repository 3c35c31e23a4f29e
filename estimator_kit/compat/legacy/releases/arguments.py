"""Restores the keywords, the order and the defaults that arguments had in earlier releases.

A target is a public name without `tf.`, with commas between names in one place. A class stands
for its constructor.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from estimator_kit.compat.legacy.releases import history
from estimator_kit.compat.patches import Patch, Scope

_LAYERS = "keras.layers"
_OPTIONS = {"experimental_hints": "options"}

# An old keyword is an error today, so these need no release.
_RENAMED = {
    "config.experimental.set_virtual_device_configuration": {"virtual_devices": "logical_devices"},
    "distribute.CrossDeviceOps.reduce,batch_reduce": _OPTIONS,
    "distribute.InputOptions.__new__": {
        "experimental_prefetch_to_device": "experimental_fetch_to_device"
    },
    "distribute.ReplicaContext.all_reduce": _OPTIONS,
    "distribute.StrategyExtended.reduce_to,batch_reduce_to": _OPTIONS,
    "keras.export.ExportArchive.track": {"layer": "resource"},
    f"{_LAYERS}.IntegerLookup.set_vocabulary": {"vocab": "vocabulary"},
    f"{_LAYERS}.StringLookup.set_vocabulary": {"vocab": "vocabulary"},
    f"{_LAYERS}.TextVectorization.set_vocabulary": {"vocab": "vocabulary"},
    "keras.preprocessing.text.one_hot,text_to_word_sequence": {"text": "input_text"},
    "keras.utils.GeneratorEnqueuer": {"sequence": "generator"},
    "keras.utils.deserialize_keras_object": {"identifier": "config"},
    "keras.utils.serialize_keras_object": {"instance": "obj"},
    "random.experimental.create_rng_state": {"algorithm": "alg"},
}

# By the release that put an argument before older ones, and so moved them.
_INSERTED = {
    "2.3": {
        f"{_LAYERS}.Conv1D,Conv2D,Conv3D": "groups",
        f"{_LAYERS}.Conv3DTranspose,DepthwiseConv2D": "dilation_rate",
        f"{_LAYERS}.ConvLSTM2D": "return_state",
    },
    "2.4": {"keras.utils.plot_model,model_to_dot": "show_dtype"},
    "2.5": {
        "keras.callbacks.TensorBoard": "write_steps_per_second",
        "keras.metrics.AUC": "num_labels",
        "keras.metrics.PrecisionAtRecall,RecallAtPrecision,SensitivityAtSpecificity,"
        "SpecificityAtSensitivity": "class_id",
    },
    "2.6": {
        "keras.losses.BinaryCrossentropy,CategoricalCrossentropy": "axis",
        "saved_model.LoadOptions": "allow_partial_checkpoint",
    },
    "2.7": {
        f"{_LAYERS}.IntegerLookup": "idf_weights",
        f"{_LAYERS}.StringLookup": "idf_weights",
    },
    "2.8": {f"{_LAYERS}.IntegerLookup": "vocabulary_dtype"},
    "2.9": {"keras.preprocessing.image.ImageDataGenerator.flow": "ignore_class_split"},
    "2.10": {
        "keras.backend.binary_focal_crossentropy": "apply_class_balancing alpha",
        "keras.losses.BinaryFocalCrossentropy,binary_focal_crossentropy": (
            "apply_class_balancing alpha"
        ),
        "keras.losses.SparseCategoricalCrossentropy": "ignore_class",
        "keras.metrics.SparseCategoricalCrossentropy": "ignore_class",
        "keras.metrics.binary_focal_crossentropy": "apply_class_balancing alpha",
    },
}
_INSERTED_SINCE_2_15 = {
    "keras.optimizers.experimental.Adam": "adaptive_epsilon",
    "saved_model.SaveOptions": "experimental_debug_stripper",
}

# By the release that gave up this order.
_SAVING = "filepath overwrite include_optimizer save_format signatures options save_traces"
_ORDERS = {
    "2.12": {
        "keras.Model.load_weights": "self filepath by_name skip_mismatch options",
        "keras.Model.save": f"self {_SAVING}",
        "keras.models.load_model": "filepath custom_objects compile options",
        "keras.models.save_model": f"model {_SAVING}",
    },
}

# By the release that changed the default.
_DEFAULTS: dict[str, dict[str, dict[str, Any]]] = {
    "2.1": {"keras.experimental.LinearModel": {"kernel_initializer": "glorot_uniform"}},
    "2.3": {
        f"{_LAYERS}.RandomRotation,RandomTranslation": {"fill_mode": "constant"},
        "keras.losses.KLDivergence": {"name": "kullback_leibler_divergence"},
        "keras.losses.LogCosh": {"name": "logcosh"},
    },
    "2.6": {
        f"{_LAYERS}.IntegerLookup": {"mask_token": 0},
        f"{_LAYERS}.StringLookup": {"mask_token": ""},
    },
    "2.9": {"keras.Model.predict": {"verbose": 0}},
}


def _targets(names: str) -> list[str]:
    """Returns the targets of the patches for one row of a table."""
    place, _, last = names.rpartition(".")
    start = f"tensorflow:{place}." if place else "tensorflow:"
    return [f"{start}{x}.__init__" if x[0].isupper() else start + x for x in last.split(",")]


def _positional(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]


def _rename(keywords: dict[str, str], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **{keywords.get(name, name): x for name, x in kwargs.items()})


def _skip(inserted: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function with the arguments that stand after the inserted ones as keywords."""
    names = _positional(function)
    old = [name for name in names if name not in inserted.split()]
    unmoved = next((i for i, name in enumerate(names) if name not in old), len(args))
    if len(args) > len(old):
        return function(*args, **kwargs)
    moved = dict(zip(old[unmoved:], args[unmoved:], strict=False))
    return function(*args[:unmoved], **moved, **kwargs)


def _reorder(order: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    moved = dict(zip(order.split()[2:], args[2:], strict=False))
    return function(*args[:2], **moved, **kwargs)


def _default(defaults: dict[str, Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    by_position = _positional(function)[: len(args)]
    left_out = {name: value for name, value in defaults.items() if name not in by_position}
    return function(*args, **{**left_out, **kwargs})


def _declare(table: dict[str, dict[str, Any]], adapt: Callable[..., Any], reason: str) -> None:
    for release, rows in table.items():
        for names, entry in rows.items():
            for target in _targets(names):
                declare = history.before(release, target, reason.format(_quoted(entry)))
                declare(functools.partial(adapt, entry))


def _quoted(entry: str | dict[str, Any]) -> str:
    if isinstance(entry, str):
        return ", ".join(f"`{name}`" for name in entry.split())
    return ", ".join(f"`{name}={value!r}`" for name, value in entry.items())


# A later patch wraps an earlier one, so the defaults see the arguments in today's order.
_declare(_DEFAULTS, _default, "the default was {}")
_declare(_INSERTED, _skip, "no place among its arguments went to {}")
_declare(_ORDERS, _reorder, "its arguments were {}")

_OLD_KEYWORDS = {
    Patch(target, Scope.TF2, f"It took `{', '.join(keywords)}`"): keywords
    for names, keywords in _RENAMED.items()
    for target in _targets(names)
}
_OLD_POSITIONS = {
    Patch(target, Scope.TF2, f"`{inserted}` has since moved the arguments after it"): inserted
    for names, inserted in _INSERTED_SINCE_2_15.items()
    for target in _targets(names)
}


def restore() -> None:
    """Applies what needs no release. `history` applies the rest."""
    for patch, keywords in _OLD_KEYWORDS.items():
        patch.wrap(functools.partial(_rename, keywords))
    for patch, inserted in _OLD_POSITIONS.items():
        patch.wrap(functools.partial(_skip, inserted))
