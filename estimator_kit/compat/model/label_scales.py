"""Reads a regression's scale from a checkpoint, which its weights mean nothing without."""

import contextlib
import os
from collections.abc import Iterable

import tensorflow as tf

from estimator_kit.contract.keys import LABEL_SCALE
from estimator_kit.contract.labels import LabelCoding


def variable_names(labels: Iterable[str]) -> dict[str, str]:
    """Returns the name of each label's scale. A lone label is called ""."""
    return {x: f"{LABEL_SCALE}_{number}" if x else LABEL_SCALE for number, x in enumerate(labels)}


def in_checkpoint(path: str, labels: Iterable[str]) -> dict[str, LabelCoding]:
    """Returns the scale of each of these labels that has one."""
    reader = tf.train.load_checkpoint(path)
    names = variable_names(labels).items()
    return {
        label: LabelCoding(None, *reader.get_tensor(name).tolist())
        for label, name in names
        if reader.has_tensor(name)
    }


def in_model_dir(folder: str, labels: Iterable[str]) -> dict[str, LabelCoding]:
    """Returns the scales of a run, from any of its checkpoints that can be read."""
    labels = list(labels)
    for name in tf.io.gfile.listdir(folder) if tf.io.gfile.isdir(folder) else ():
        if name.endswith(".index"):
            with contextlib.suppress(tf.errors.OpError, ValueError, RuntimeError, IndexError):
                return in_checkpoint(os.path.join(folder, name.removesuffix(".index")), labels)
    return {}
