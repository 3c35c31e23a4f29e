"""Writes a SavedModel of numbers alone, which converters to LiteRT and ONNX can follow."""

import os
from typing import Any

import tensorflow as tf

from estimator_kit.compat.driver import saved_models
from estimator_kit.contract import receivers
from estimator_kit.contract.errors import NotExportable
from estimator_kit.contract.receivers import named_predictions
from estimator_kit.contract.serving import Serving
from estimator_kit.contract.wording import listing
from estimator_kit.filesystem import files, state_files
from estimator_kit.serving import estimator_export
from estimator_kit.serving.any_batch import Model, Predict
from estimator_kit.serving.signatures import DEFAULT, GRAPH_FILE, SIDECARS

RECIPE_FILE = "preprocessing.json"

_FORMAT = 1


def save(model: Model, serving: Serving, checkpoint: str, staging: str, predict: Predict) -> str:
    """Writes a SavedModel that takes the features as the model gets them, and their recipe."""
    plain = receivers.serving_for_features(_feature_specs(serving))
    if texts := [name for name, spec in plain.specs.items() if spec.dtype == tf.string]:
        raise NotExportable(
            f"A numeric export takes no text, and the model gets {listing(texts)} as text. Turn "
            "it into numbers in the input_fn, or use --export-format=serving."
        )

    def outputs(spec: Any) -> dict[str, Any]:
        named = named_predictions(spec.predictions).items()
        numbers = {name: x for name, x in named if x.dtype != tf.string}
        if not numbers:
            raise NotExportable("The predictions are all text. Use --export-format=serving.")
        return {DEFAULT: tf.estimator.export.PredictOutput(numbers)}

    made = estimator_export.write(
        lambda: receivers.receiver(plain, with_examples=False),
        predict,
        outputs,
        checkpoint,
        staging,
    )
    path = os.path.join(made, GRAPH_FILE)
    files.replace(path, saved_models.without_checks(files.read(path)))
    names = receivers.signature_names(plain.specs)
    inputs = {
        names[name]: {"feature": name, "dtype": spec.dtype.name, "shape": spec.shape.as_list()}
        for name, spec in plain.specs.items()
    }
    recipe = {"steps": list(serving.recipe), "inputs": inputs, "classes": serving.classes}
    state_files.write(os.path.join(made, SIDECARS, RECIPE_FILE), _FORMAT, recipe)
    return made


def _feature_specs(serving: Serving) -> Any:
    with tf.Graph().as_default():
        raw = {k: tf.compat.v1.placeholder(x.dtype, x.shape) for k, x in serving.specs.items()}
        return tf.nest.map_structure(tf.type_spec_from_value, serving.features(raw))
