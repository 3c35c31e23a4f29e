"""Restores the keywords, the order and the defaults that arguments had in earlier releases.

A target is a public name without `tf.`, with commas between names in one place. A class stands
for its constructor.
"""

from typing import Any

from estimator_kit.compat.legacy.old_answers.signatures import OldArguments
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
        f"{_LAYERS}.Hashing": "mask_value",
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
    "2.9": {
        "keras.preprocessing.image.DirectoryIterator": "keep_aspect_ratio",
        "keras.preprocessing.image.ImageDataGenerator": "interpolation_order",
        "keras.preprocessing.image.ImageDataGenerator.flow": "ignore_class_split",
        "keras.preprocessing.image.NumpyArrayIterator": "ignore_class_split",
    },
    "2.10": {
        "keras.backend.binary_focal_crossentropy": "apply_class_balancing alpha",
        "keras.losses.BinaryFocalCrossentropy,binary_focal_crossentropy": (
            "apply_class_balancing alpha"
        ),
        "keras.losses.SparseCategoricalCrossentropy": "ignore_class",
        "keras.metrics.SparseCategoricalCrossentropy": "ignore_class",
        "keras.metrics.binary_focal_crossentropy": "apply_class_balancing alpha",
    },
    "2.11": {
        "keras.optimizers.experimental.Adadelta,Adagrad,Adam,Adamax,Ftrl,Nadam,RMSprop": (
            "weight_decay"
        ),
    },
}
_INSERTED_SINCE_2_15 = {
    "keras.optimizers.experimental.Adam": "adaptive_epsilon",
    "saved_model.SaveOptions": "experimental_debug_stripper",
}

# By the release that gave up this order. The first argument of each is where it was.
_SAVING = "overwrite include_optimizer save_format signatures options save_traces"
_ORDERS = {
    "2.5": {f"{_LAYERS}.LayerNormalization": "gamma_constraint trainable name"},
    "2.12": {
        "keras.Model.load_weights": "filepath by_name skip_mismatch options",
        "keras.Model.save": _SAVING,
        "keras.models.load_model": "compile options",
        "keras.models.save_model": _SAVING,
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


def _declare(table: dict[str, dict[str, Any]], field: str) -> None:
    """Declares the changes of a table whose entries are this field of `OldArguments`."""
    for release, rows in table.items():
        for names, entry in rows.items():
            old = OldArguments(**{field: entry})
            for target in _targets(names):
                history.before(release, target, old.reason)(old)


def _for_every_release(rows: dict[str, Any], field: str) -> dict[Patch, OldArguments]:
    found = {}
    for names, entry in rows.items():
        old = OldArguments(**{field: entry})
        found.update({Patch(x, Scope.TF2, f"Once, {old.reason}"): old for x in _targets(names)})
    return found


_declare(_DEFAULTS, "defaults")
_declare(_INSERTED, "without")
_declare(_ORDERS, "after")
_ALWAYS = {
    **_for_every_release(_RENAMED, "keywords"),
    **_for_every_release(_INSERTED_SINCE_2_15, "without"),
}


def restore() -> None:
    """Applies what needs no release. `history` applies the rest."""
    for patch, old in _ALWAYS.items():
        # An old keyword is only one more spelling, so the signature keeps today's.
        patch.wrap(old.__call__ if old.keywords else old)
