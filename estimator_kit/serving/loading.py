"""Brings an export, or a model_fn with its checkpoint, into a session.

A replaced session is not closed here. It is freed when the last call that uses it has ended.
"""

import copy
import dataclasses
import os
import threading
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from estimator_kit.compat import noise
from estimator_kit.compat.driver import run_configs, saved_models
from estimator_kit.compat.graph_optimizer.session import Request, optimized
from estimator_kit.contract import receivers
from estimator_kit.contract.calling import ModelFn, check_signature
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import INPUTS_KEY
from estimator_kit.contract.receivers import named_predictions
from estimator_kit.contract.wording import gist, listing
from estimator_kit.filesystem.locations import without_wildcards
from estimator_kit.serving import export, feeding
from estimator_kit.serving.any_batch import Model, Predict
from estimator_kit.serving.signatures import DEFAULT, GRAPH_FILE, Signature
from estimator_kit.storage import checkpoints, matching

_v1 = tf.compat.v1

_DAMAGE = (
    OSError,
    DecodeError,
    RuntimeError,
    ValueError,
    tf.errors.DataLossError,
    tf.errors.OutOfRangeError,
    tf.errors.NotFoundError,
    tf.errors.InvalidArgumentError,
)


class Loader(Protocol):
    """Holds the loaded model for `Predictor`, and replaces it by a newer one on request."""

    path: str

    def signature(self, inputs: Any, preferred: str | None) -> Signature:
        """Returns the signature to run on these inputs: the `preferred` one, if it can."""

    def reload(self) -> bool:
        """Loads the newest model, and returns whether it differs from the one in use."""


class ExportLoader:
    """The `Loader` of the newest export in a place. `signature` names the only one to use."""

    def __init__(self, place: str, signature: str | None) -> None:
        self._place, self._named, self.path = place, signature, ""
        self._written_at: int | None = None
        self._lock = threading.Lock()
        self.reload()

    def signature(self, inputs: Any = None, preferred: str | None = None) -> Signature:
        """Returns the signature that was named, else the `preferred` one, else the default."""
        signatures, default = self._loaded
        if preferred in signatures and not self._named:
            return signatures[preferred]
        return signatures[default]

    def reload(self) -> bool:
        """Loads the newest export, and returns whether it differs from the one in use."""
        with self._lock:
            path = export.newest(self._place)
            if path is None:
                raise UsageError(
                    f"There is no export in {self._place}. Check the path, make one with "
                    "--mode=export, or give the model_fn along with its checkpoint."
                )
            # An export without a number is replaced under the same path.
            graph = os.path.join(path, GRAPH_FILE)
            written_at = tf.io.gfile.stat(graph).mtime_nsec if tf.io.gfile.exists(graph) else None
            if (path, written_at) == (self.path, self._written_at):
                return False
            signatures = _signatures_of(path)
            default = self._named or (next(iter(signatures)) if len(signatures) == 1 else DEFAULT)
            if default not in signatures:
                raise UsageError(
                    f"{path} has no signature {default!r} of dense tensors. "
                    f"It has {listing(sorted(signatures)) or 'none'}."
                )
            self._loaded, self.path, self._written_at = (signatures, default), path, written_at
            return True


def _load(path: str) -> tuple[Any, Any]:
    """Returns a session and the MetaGraphDef that it holds: the CPU's, or else the TPU's."""
    config, tags = _v1.ConfigProto(allow_soft_placement=True), {tf.saved_model.SERVING}
    offered = saved_models.tag_sets(path)
    is_for_tpu = tags not in offered and tags | {tf.saved_model.TPU} in offered
    if is_for_tpu:
        tags.add(tf.saved_model.TPU)
    request = Request(_v1.get_default_graph(), saved_models.output_names(path, tags))
    with optimized(request):
        session = _v1.Session("virtual://1" if is_for_tpu else "", config=config)
    return session, _v1.saved_model.load(session, sorted(tags), path)


def _signatures_of(path: str) -> dict[str, Signature]:
    """Loads an export, and returns those of its signatures that have only dense tensors."""
    with tf.Graph().as_default() as graph, noise.quiet():
        try:
            session, loaded = _load(without_wildcards(path))
        except _DAMAGE as error:
            cause = gist(str(error))
            raise UsageError(f"Cannot load the export {path}: {cause}") from error

    def tensors(infos: Any) -> dict[str, tf.Tensor]:
        return {key: graph.get_tensor_by_name(infos[key].name) for key in sorted(infos)}

    return {
        name: Signature(session, tensors(each.inputs), tensors(each.outputs))
        for name, each in loaded.signature_def.items()
        if each.inputs and all(x.name for x in (*each.inputs.values(), *each.outputs.values()))
    }


class ModelFnLoader:
    """The `Loader` of a model_fn and its newest checkpoint.

    It builds one graph: at once if it knows the features, and otherwise in the first call.
    """

    def __init__(self, place: str, model_fn: ModelFn, features: Any, params: Any) -> None:
        arguments = ("features", "labels", "mode", "params", "config")
        check_signature(model_fn, "a model_fn", 0, arguments)
        self._place, self._lock = place, threading.Lock()
        self.path = self._newest()
        params, size = copy.deepcopy({} if params is None else params), None
        if isinstance(params, dict):
            params["use_tpu"] = False
            size = params.pop("batch_size", None)
        with run_configs.without_tf_config():
            config = _v1.estimator.tpu.RunConfig(model_dir=os.path.dirname(self.path) or ".")
        specs = [x for x in tf.nest.flatten(features) if isinstance(x, tf.TensorSpec)]
        size = size or next((x.shape[0] for x in specs if x.shape.rank), None)
        self._model = Model(model_fn, params, config, (None, 1, size or 2))
        self._signature: Signature | None = None
        if features is not None:
            self._build(features)

    def signature(self, inputs: Any, preferred: str | None) -> Signature:
        """Returns the model's one signature, which the first call may have to build."""
        if self._signature is None:
            with self._lock:
                return self._signature or self._build(_specs_of(inputs))
        return self._signature

    def reload(self) -> bool:
        """Restores the newest checkpoint, and returns whether it differs from the one in use."""
        with self._lock:
            if (path := self._newest()) == self.path:
                return False
            if self._signature:
                with self._signature.session.graph.as_default():
                    session = self._session(path, self._signature.outputs)
                self._signature = dataclasses.replace(self._signature, session=session)
            self.path = path
            return True

    def _newest(self) -> str:
        return checkpoints.from_path(self._place, "Predictor").path

    def _build(self, features: Any) -> Signature:
        def build(predict: Predict) -> Signature:
            with tf.Graph().as_default():
                _v1.train.create_global_step()
                inputs, model_features = _placeholders(features)
                spec = predict(model_features)
                self._scaffold = spec.scaffold
                outputs = named_predictions(spec.predictions)
                return Signature(self._session(self.path, outputs), inputs, outputs)

        with noise.quiet():
            self._signature = self._model.build_with_suitable_batch(build)
        return self._signature

    def _session(self, path: str, outputs: Mapping[str, tf.Tensor]) -> Any:
        matching.check_same_model(path, self._scaffold)
        config = _v1.ConfigProto(allow_soft_placement=True)
        creator = _v1.train.ChiefSessionCreator(self._scaffold, "", config, None, path)
        with optimized(Request(_v1.get_default_graph(), [x.name for x in outputs.values()])):
            return creator.create_session()


def _placeholders(features: Any) -> tuple[Mapping[str, tf.Tensor], Any]:
    """Returns the placeholders by name, and what the model_fn gets."""
    if callable(features):
        receiver = features()
        return receiver.receiver_tensors, receiver.features
    serving = receivers.serving_for_features(features)
    inputs = {name: _v1.placeholder(x.dtype, x.shape) for name, x in serving.specs.items()}
    return inputs, serving.features(inputs)


def _specs_of(inputs: Any) -> Any:
    """Returns the specs of the features, as the first call's inputs show them."""

    def spec(value: Any, name: str) -> tf.TensorSpec:
        if isinstance(value, list):  # A row may have left the value out.
            value = [each for each in value if each is not None]
        array = feeding.as_array(value, name)
        if array.shape == (0,):
            raise UsageError("The first call shows the features' shapes, and cannot be empty.")
        # As TensorFlow takes them: floats in 32 bits, and a list's whole numbers too.
        is_narrowed = array.dtype == np.float64 or (
            array.dtype == np.int64 and isinstance(value, list)
        )
        narrow = tf.float32 if array.dtype.kind == "f" else tf.int32
        return tf.TensorSpec(array.shape, narrow if is_narrowed else tf.as_dtype(array.dtype))

    if feeding.is_named(inputs):
        return {name: spec(inputs[name], name) for name in inputs}
    return spec(inputs, INPUTS_KEY)
