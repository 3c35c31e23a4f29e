"""Checks a model directory before use, and writes our files into it."""

import os
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from estimator_kit.contract import DATA_FILE, UsageError


def check_usable(model_dir: str) -> None:
    """Raises UsageError for a place where checkpoints could not be kept. Creates nothing."""
    if wildcards := sorted(set(model_dir) & set("*?[")):
        raise UsageError(
            f"--model-dir {model_dir} contains {' and '.join(wildcards)}, which TensorFlow takes "
            "for a pattern when it looks for checkpoints. Choose another name."
        )
    if "://" in model_dir:
        scheme = model_dir.partition("://")[0]
        if scheme not in tf.io.gfile.get_registered_schemes():
            raise UsageError(f"TensorFlow cannot write to {scheme}://. Use a local or gs:// path.")
        return
    nearest = os.path.abspath(model_dir)
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(
            f"Cannot use --model-dir {model_dir}: {nearest} is not a folder that you can write to."
        )


def saved_step(model_dir: str) -> int:
    reader = _latest(model_dir)
    return int(reader.get_tensor("global_step")) if reader else 0


def stored_encoding(model_dir: str) -> str | None:
    """Returns the file that says how the data was encoded, once a model has learned from it."""
    path = os.path.join(model_dir, DATA_FILE)
    return path if tf.io.gfile.exists(path) and saved_step(model_dir) else None


def check_same_model(model_dir: str, variables: Iterable[tf.Variable]) -> None:
    """Raises UsageError if the directory's checkpoint could not be restored into `variables`."""
    reader = _latest(model_dir)
    if not reader:
        return
    saved = reader.get_variable_to_shape_map()
    differences = []
    for variable in variables:
        name, shape = variable.op.name, variable.shape.as_list()
        if "/part_" in name:  # The slices of a partitioned variable are saved as one.
            continue
        if name not in saved:
            differences.append(f"it has no {name}")
        elif saved[name] != shape:
            differences.append(f"its {name} is {saved[name]}, not {shape}")
    if differences:
        more = f"; and {len(differences) - 3} more" if len(differences) > 3 else ""
        raise UsageError(
            f"{model_dir} holds a checkpoint of another model, optimizer or shape of data: "
            f"{'; '.join(differences[:3])}{more}. Give a new --model-dir."
        )


def write_text(model_dir: str, name: str, text: str) -> None:
    """Replaces a file in one step, so that a reader never sees half of it."""
    tf.io.gfile.makedirs(model_dir)
    path = os.path.join(model_dir, name)
    with tf.io.gfile.GFile(f"{path}.tmp", "wb") as file:
        file.write(text.encode())
    tf.io.gfile.rename(f"{path}.tmp", path, overwrite=True)


def _latest(model_dir: str) -> Any:
    checkpoint = tf.train.latest_checkpoint(model_dir)
    # Not `load_checkpoint`, which on ram:// takes a checkpoint's prefix for a folder.
    return tf.compat.v1.train.NewCheckpointReader(checkpoint) if checkpoint else None
