"""Makes the published tensorflow-estimator 2.15 importable, and `tf.estimator` again."""

import importlib
import sys
import types

from estimator_kit.compat import versions
from estimator_kit.compat.revival import aliases, keras2, namespaces

_REMOVED_MODULES = {
    "tensorflow.python.distribute.estimator_training": "estimator_training",
    "tensorflow.python.tpu.session_support": "session_support",
    "tensorflow.python.tpu.tpu_embedding": "tpu_embedding",
    "tensorflow.python.tpu.tpu_embedding_gradient": "tpu_embedding",
}


def estimator() -> None:
    versions.check()
    keras2.select()

    import tensorflow as tf

    if versions.minor(tf.__version__) > versions.OLDEST:
        _bring_back()
    if versions.minor(tf.__version__) == (2, 20):
        _mend_graph_writer()
    aliases.restore()


def _bring_back() -> None:
    _restore_export_namespace()
    for name, replacement in _REMOVED_MODULES.items():
        _supply_if_missing(name, f"{__package__}.removed.{replacement}")
    for namespace, version in namespaces.all_of_tensorflow():
        api = importlib.import_module(
            f"tensorflow_estimator.python.estimator.api._{version}.estimator"
        )
        namespaces.attach(namespace, "estimator", api)
        if version == "v1":
            embedding = sys.modules["tensorflow.python.tpu.tpu_embedding"]
            for optimizer in ("Adagrad", "Adam", "Ftrl", "StochasticGradientDescent"):
                name = f"{optimizer}Parameters"
                setattr(namespace.tpu.experimental, name, getattr(embedding, name))


def _mend_graph_writer() -> None:
    """TensorFlow 2.20 allows protobuf 7, but saves graphs with an argument that it dropped."""
    from tensorflow.python.framework import graph_io

    to_text = graph_io.text_format.MessageToString
    graph_io.text_format = types.SimpleNamespace(
        MessageToString=lambda message, **_: to_text(message)
    )


def _restore_export_namespace() -> None:
    """Estimator's `@estimator_export` looks itself up in TensorFlow's table of API families."""
    from tensorflow.python.util import tf_export

    tf_export.ESTIMATOR_API_NAME = "estimator"
    for table, suffix in ((tf_export.API_ATTRS, ""), (tf_export.API_ATTRS_V1, "_v1")):
        attributes = (f"_estimator_api_{kind}{suffix}" for kind in ("names", "constants"))
        table.setdefault("estimator", tf_export._Attributes(*attributes))


def _supply_if_missing(name: str, replacement: str) -> None:
    """They left TensorFlow in different releases, and an original beats a replacement."""
    try:
        importlib.import_module(name)
    except ImportError:
        parent, _, child = name.rpartition(".")
        sys.modules[name] = importlib.import_module(replacement)
        setattr(importlib.import_module(parent), child, sys.modules[name])
