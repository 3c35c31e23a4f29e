"""The functions and small classes that TensorFlow has dropped since 2.0."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.legacy.refusals import refusal

multi_gpu_model = refusal("keras.utils.multi_gpu_model")


class Settings:
    """Takes settings that only tuned or measured the speed of `tf.data`, to no effect."""

    aggregator = enabled = latency_all_edges = use_choose_fastest = None
    prefix = counter_prefix = ""

    def get_summary(self) -> Any:
        """Returns a summary without statistics."""
        return tf.constant("")


def do_nothing() -> None:
    """Stands for a switch that only tuned speed."""


def no_statistics(tag: str) -> Callable[[Any], Any]:
    """Returns a transformation that leaves a Dataset as it is, where the old one measured it."""
    return lambda dataset: dataset


def terminate_keras_multiprocessing_pools(*_: Any, **__: Any) -> list[str]:
    """Returns the errors in ending Keras's workers. Today each `fit` ends its own."""
    return []


def binary_weighted_focal_crossentropy(
    target: Any, output: Any, alpha: float = 0.25, gamma: float = 2.0, from_logits: bool = False
) -> Any:
    """Returns the focal loss, with the weight `alpha` for class 1 and the rest for class 0."""
    return tf.keras.backend.binary_focal_crossentropy(
        target,
        output,
        apply_class_balancing=True,
        alpha=alpha,
        gamma=gamma,
        from_logits=from_logits,
    )


class HDF5Matrix:
    """Shows the rows from `start` to `end` of a dataset in an HDF5 file. It reads on demand."""

    def __init__(
        self,
        datapath: str,
        dataset: str,
        start: int = 0,
        end: int | None = None,
        normalizer: Callable[[Any], Any] | None = None,
    ) -> None:
        self.data = importlib.import_module("h5py").File(datapath, "r")[dataset]
        self.start = start
        self.end = len(self.data) if end is None else end
        self.normalizer = normalizer
        self.shape = (len(self), *self.data.shape[1:])
        self.dtype = self.data.dtype
        self.ndim = self.data.ndim
        self.size = int(np.prod(self.shape))

    def __len__(self) -> int:
        return self.end - self.start

    def __getitem__(self, key: Any) -> Any:
        wanted = np.arange(self.start, self.end)[key]
        rows, places = np.unique(wanted, return_inverse=True)  # HDF5 reads only in order.
        found = self.data[rows][places.reshape(wanted.shape)]
        return self.normalizer(found) if self.normalizer else found

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self[:], dtype)
