"""Brings back the public names that came and went between 2.0 and 2.15. They need no release."""

import functools
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from estimator_kit.compat import moved_names
from estimator_kit.compat.legacy import keras_layout
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.revival import namespaces

_LAYERS = f"{__package__}.lost_layers"
_PRECISION = f"{__package__}.mixed_precision"
_FUNCTIONS = f"{__package__}.lost_functions"
_AUGMENTATION = {
    "keras.layers.preprocessing.image_preprocessing": "RandomContrast RandomCrop RandomFlip "
    "RandomHeight RandomRotation RandomTranslation RandomWidth RandomZoom"
}
_LOSS_SCALES = {
    "python.training.experimental.loss_scale": "DynamicLossScale FixedLossScale LossScale"
}

# For each public module, where its lost names are today. `keras.` is Keras 2's source.
_TABLES: dict[str, moved_names.Table] = {
    "config": {
        "estimator_kit.compat.revival.removed.functions": "experimental_list_devices=list_devices"
    },
    "config.experimental": {
        _FUNCTIONS: "enable_mlir_graph_optimization=do_nothing "
        "disable_mlir_graph_optimization=do_nothing"
    },
    "data.experimental": {
        _FUNCTIONS: "MapVectorizationOptions=Settings StatsOptions=Settings "
        "StatsAggregator=Settings bytes_produced_stats=no_statistics latency_stats=no_statistics"
    },
    "keras.backend": {_FUNCTIONS: "binary_weighted_focal_crossentropy"},
    "keras.experimental": {
        "keras.optimizers.schedules.learning_rate_schedule": "LinearCosineDecay "
        "NoisyLinearCosineDecay",
        _LAYERS: "PeepholeLSTMCell",
        _FUNCTIONS: "terminate_keras_multiprocessing_pools",
    },
    "keras.layers": _AUGMENTATION,
    "keras.layers.experimental.preprocessing": {
        **_AUGMENTATION,
        "keras.layers": "HashedCrossing IntegerLookup StringLookup TextVectorization",
        _LAYERS: "CategoryCrossing",
    },
    "keras.mixed_precision.experimental": {
        "keras.mixed_precision.policy": "global_policy set_policy=set_global_policy",
        _PRECISION: "LossScaleOptimizer Policy get_layer_policy",
    },
    "keras.utils": {_FUNCTIONS: "HDF5Matrix multi_gpu_model"},
    "lookup.experimental": {"python.data.experimental.ops.lookup_ops": "DatasetInitializer"},
    "mixed_precision.experimental": _LOSS_SCALES,
    "train.experimental": {
        **_LOSS_SCALES,
        "python.training.experimental.mixed_precision": " ".join(
            f"{x}_mixed_precision_graph_rewrite={x}_mixed_precision_graph_rewrite_v1"
            for x in ("enable", "disable")
        ),
    },
}
_NAMES = Patch(
    "tensorflow:config,data,keras,lookup,mixed_precision,train",
    Scope.TF2,
    "Get back the names that came and went between 2.0 and 2.15",
    adds=True,
)


def restore() -> None:
    """Adds each lost name to its module in `tf` and in `tf.compat.v1`, unless that has it."""
    with _NAMES.applying():
        for path, table in _TABLES.items():
            values = _values(table)
            for namespace, _ in namespaces.all_of_tensorflow():
                module = functools.reduce(_submodule, path.split("."), namespace)
                for name, value in values.items():
                    if not hasattr(module, name):
                        setattr(module, name, value)


def _values(table: moved_names.Table) -> dict[str, object]:
    source = f"{keras_layout.package()}.src."
    table = {
        source + home.removeprefix("keras.") if home.startswith("keras.") else home: names
        for home, names in table.items()
    }
    return {name: moved_names.find(table, name) for name in moved_names.places(table)}


def _submodule(parent: ModuleType, name: str) -> ModuleType:
    """Returns a module's submodule, which it makes if that is gone."""
    if not hasattr(parent, name):
        module = ModuleType(f"{parent.__name__}.{name}")
        module.__path__ = []
        module.__spec__ = ModuleSpec(module.__name__, None, is_package=True)
        sys.modules[module.__name__] = module
        setattr(parent, name, module)
    return getattr(parent, name)
