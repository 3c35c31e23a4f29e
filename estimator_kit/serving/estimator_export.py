"""Has a stock Estimator write a SavedModel."""

import functools
import os
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.driver import run_configs, saved_models
from estimator_kit.contract import receivers
from estimator_kit.contract.errors import NotExportable
from estimator_kit.contract.receivers import named_predictions
from estimator_kit.contract.serving import Serving
from estimator_kit.filesystem import files
from estimator_kit.serving.any_batch import Model, Predict
from estimator_kit.serving.signatures import DEFAULT, EXAMPLES, GRAPH_FILE
from estimator_kit.storage import matching


def save(model: Model, serving: Serving, checkpoint: str, staging: str, predict: Predict) -> str:
    """Writes the SavedModel for TensorFlow Serving within `staging`, and returns its folder."""
    receiver_fn = functools.partial(receivers.receiver, serving)
    made = write(receiver_fn, predict, lambda spec: _outputs(spec, serving), checkpoint, staging)
    path = os.path.join(made, GRAPH_FILE)
    renames = {f"{receivers.EXAMPLES_KEY}:{DEFAULT}": EXAMPLES}
    files.replace(path, saved_models.with_signatures_renamed(files.read(path), renames))
    return made


def write(
    receiver_fn: Callable[[], Any],
    predict: Predict,
    outputs: Callable[[Any], dict[str, Any]],
    checkpoint: str,
    staging: str,
) -> str:
    """Exports `predict` with the checkpoint's weights, and returns the new folder in `staging`.

    `outputs` takes the EstimatorSpec, and returns its `export_outputs`.
    """

    def model_fn(features: Any) -> Any:
        spec = predict(features)
        matching.check_same_model(checkpoint, spec.scaffold)
        ops = graphs.ops_behind([each.op for each in tf.nest.flatten(spec.predictions)])
        if in_python := [op.name for op in ops if "PyFunc" in op.type]:
            raise NotExportable(
                f"The predictions need the Python function {in_python[0]!r}, which no other "
                "process could run. Use TensorFlow ops, or give Predictor the model_fn itself."
            )
        return spec._replace(export_outputs=outputs(spec))

    with run_configs.without_tf_config():
        estimator = tf.compat.v1.estimator.Estimator(model_fn, model_dir=staging)
    return os.fsdecode(estimator.export_saved_model(staging, receiver_fn, None, False, checkpoint))


def _outputs(spec: Any, serving: Serving) -> dict[str, Any]:
    """Returns the model_fn's own signatures, with a default one that takes plain tensors."""
    outputs = dict(spec.export_outputs)
    predictions = spec.predictions
    # The other kinds of output need Examples.
    if isinstance(outputs[DEFAULT], tf.estimator.export.PredictOutput):
        predictions = outputs[DEFAULT].outputs
    named = named_predictions(predictions, serving.classes)
    return outputs | {DEFAULT: tf.estimator.export.PredictOutput(named)}
