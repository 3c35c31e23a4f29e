"""Writes a model's weights as safetensors, without the optimizer's state."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
import tensorflow as tf

from estimator_kit.compat.driver import savers
from estimator_kit.console import say
from estimator_kit.contract import receivers
from estimator_kit.contract.errors import NotExportable
from estimator_kit.contract.serving import Serving
from estimator_kit.contract.wording import listing
from estimator_kit.serving.any_batch import Model, Predict
from estimator_kit.storage import checkpoints, matching, optimizer_state

FILE = "model.safetensors"

_OF_AN_OBJECT = "/.ATTRIBUTES/VARIABLE_VALUE"


def save(model: Model, serving: Serving, checkpoint: str, staging: str, predict: Predict) -> str:
    """Writes the values that predictions use, which may be a moving average's.

    Returns the folder.
    """
    with tf.Graph().as_default():
        step = tf.compat.v1.train.create_global_step()
        scaffold = predict(receivers.receiver(serving, with_examples=False).features).scaffold
        matching.check_same_model(checkpoint, scaffold)
        own_names = {
            id(saved.parts[0][0]): name
            for name, saved in savers.by_saved_name(tf.compat.v1.global_variables()).items()
        }
        sources = {
            own_names.get(id(saved.parts[0][0]), name): name
            for name, saved in savers.restored_by(scaffold).items()
            if saved.parts[0][0] is not step
        }
    stored = checkpoints.reader(checkpoint).get_variable_to_shape_map()
    # A checkpoint of objects has other names than the graph.
    if sources and stored.keys() >= set(sources.values()):
        return _write(checkpoint, sources, staging)
    return save_alone(checkpoint, staging)


def save_alone(checkpoint: str, staging: str) -> str:
    """Writes a checkpoint's weights without a model. Names tell them from optimizer state."""
    shapes = checkpoints.reader(checkpoint).get_variable_to_shape_map()
    state = optimizer_state.names_in(checkpoint, shapes)
    say(f"Leaving out as the optimizer's state: {listing(sorted(state), 4) or 'nothing'}")
    kept = sorted(shapes.keys() - state)
    return _write(checkpoint, {name.removesuffix(_OF_AN_OBJECT): name for name in kept}, staging)


def _write(checkpoint: str, sources: Mapping[str, str], staging: str) -> str:
    """Writes the file. `sources` has the checkpoint's name for each of the file's names."""
    reader = checkpoints.reader(checkpoint)
    dtypes = reader.get_variable_to_dtype_map()
    arrays: dict[str, Any] = {
        name: np.asarray(reader.get_tensor(source), order="C")
        for name, source in sources.items()
        if dtypes[source].is_floating or dtypes[source].is_integer or dtypes[source].is_bool
    }
    if lost := sorted(x for x in sources.keys() - arrays if not x.startswith("_CHECKPOINTABLE")):
        say(f"Leaving out what safetensors cannot hold: {listing(lost, 4)}")
    if not arrays:
        raise NotExportable(f"{checkpoint} holds no weights.")
    made = os.path.join(staging, "model")
    os.mkdir(made)
    safetensors.numpy.save_file(arrays, os.path.join(made, FILE), {"format": "tf"})
    # The library makes the file private.
    os.chmod(os.path.join(made, FILE), os.stat(made).st_mode & 0o666)
    return made
