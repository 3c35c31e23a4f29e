"""Makes the published tensorflow-estimator 2.15 importable, and `tf.estimator` again."""

import importlib
import sys
import types

from google.protobuf import text_format

from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.revival import namespaces

_ESTIMATOR = Patch(
    "tensorflow:estimator",
    Scope.INSTALL,
    "Restores `tf.estimator`, also in `tf.compat`",
    adds=True,
    since=(2, 16),
)
_API_FAMILY = Patch(
    "python.util.tf_export:ESTIMATOR_API_NAME",
    Scope.INSTALL,
    "Estimator's decorators look it up in TensorFlow's table of API families",
    adds=True,
    since=(2, 16),
)
_COORDINATOR = Patch(
    "python.distribute:estimator_training",
    Scope.INSTALL,
    "Stands in for the module that joins Estimator to strategies",
    adds=True,
    since=(2, 16),
)
_TPU_MODULES = Patch(
    "python.tpu:session_support,tpu_embedding,tpu_embedding_gradient",
    Scope.INSTALL,
    "Stands in for modules that TPUEstimator imports",
    adds=True,
    since=(2, 16),
)
_EMBEDDING_OPTIMIZERS = Patch(
    "tensorflow:compat.v1.tpu.experimental.AdagradParameters,AdamParameters,FtrlParameters,"
    "StochasticGradientDescentParameters",
    Scope.INSTALL,
    "Restores the optimizers of TPU embeddings",
    adds=True,
    since=(2, 16),
)
_GRAPH_WRITER = Patch(
    "python.framework.graph_io:text_format",
    Scope.INSTALL,
    "It saves graphs with an argument that protobuf 7 has dropped",
    since=(2, 20),
    until=(2, 20),
)


def restore_estimator() -> None:
    """Imports TensorFlow, and gives it what its release has dropped of Estimator's needs."""
    importlib.import_module("tensorflow")
    if _ESTIMATOR.applies:
        # Estimator needs the first two in order to be imported at all.
        _restore_api_family()
        _supply_stand_ins()
        _attach_to_namespaces()
    if _GRAPH_WRITER.applies:
        to_text = text_format.MessageToString
        _GRAPH_WRITER.set(types.SimpleNamespace(MessageToString=lambda x, **_: to_text(x)))


def _restore_api_family() -> None:
    with _API_FAMILY.applying() as (tf_export,):
        tf_export.ESTIMATOR_API_NAME = "estimator"
        for table, suffix in ((tf_export.API_ATTRS, ""), (tf_export.API_ATTRS_V1, "_v1")):
            attributes = (f"_estimator_api_names{suffix}", f"_estimator_api_constants{suffix}")
            table.setdefault("estimator", tf_export._Attributes(*attributes))


def _supply_stand_ins() -> None:
    for patch in (_COORDINATOR, _TPU_MODULES):
        with patch.applying() as (package,):
            for name in patch.names:
                _supply_if_missing(f"{package.__name__}.{name}", f"{__package__}.removed.{name}")


def _attach_to_namespaces() -> None:
    """Gives each namespace its `estimator`, and those of v1 the embeddings' optimizers."""
    embedding = sys.modules["tensorflow.python.tpu.tpu_embedding"]
    with _ESTIMATOR.applying(), _EMBEDDING_OPTIMIZERS.applying():
        for namespace, version in namespaces.all_of_tensorflow():
            api = f"tensorflow_estimator.python.estimator.api._{version}.estimator"
            namespaces.attach(namespace, "estimator", importlib.import_module(api))
            if version == "v1":
                for name in _EMBEDDING_OPTIMIZERS.names:
                    setattr(namespace.tpu.experimental, name, getattr(embedding, name))


def _supply_if_missing(name: str, replacement: str) -> None:
    """Installs a stand-in, unless this release still has the original."""
    try:
        importlib.import_module(name)
    except ImportError:
        parent, _, child = name.rpartition(".")
        sys.modules[name] = importlib.import_module(replacement)
        setattr(importlib.import_module(parent), child, sys.modules[name])
