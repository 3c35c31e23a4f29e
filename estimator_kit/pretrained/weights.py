"""Reads weights by our variables' names, from safetensors or a TensorFlow checkpoint."""

import os
import tempfile
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import safetensors
import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem import files
from estimator_kit.filesystem.locations import local_path, without_wildcards

SUFFIX = ".safetensors"

_PICKLES = (".bin", ".pt", ".pth", ".pkl", ".ckpt")


class Weights(Protocol):
    """A reader of stored weights, one at a time."""

    path: str

    @property
    def names(self) -> list[str]:
        """The names of the weights, as they are stored."""

    def shape(self, name: str, variable: str) -> list[int]:
        """Returns the shape of what `value` returns."""

    def value(self, name: str, variable: str) -> Any:
        """Returns the weight `name`, laid out for the variable of that name."""


class CheckpointWeights(Weights):
    """The weights in a TensorFlow checkpoint, which are laid out as our variables are."""

    def __init__(self, path: str, reader: Any) -> None:
        self.path, self._reader = path, reader
        self._shapes = reader.get_variable_to_shape_map()

    @property
    @override
    def names(self) -> list[str]:
        return list(self._shapes)

    @override
    def shape(self, name: str, variable: str) -> list[int]:
        return self._shapes[name]

    @override
    def value(self, name: str, variable: str) -> Any:
        return self._reader.get_tensor(name)


class Safetensors(Weights):
    """The weights in one safetensors file, or in the shards of one model."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.path = paths[0] if len(paths) == 1 else os.path.dirname(paths[0])
        self._copies: tempfile.TemporaryDirectory[str] | None = None
        self._files: dict[str, Any] = {}
        for path in paths:
            file = self._opened(path)
            self._files |= dict.fromkeys(file.keys(), file)

    @property
    @override
    def names(self) -> list[str]:
        return list(self._files)

    @override
    def shape(self, name: str, variable: str) -> list[int]:
        shape = self._files[name].get_slice(name).get_shape()
        return [shape[axis] for axis in _axes(name, variable, len(shape))]

    @override
    def value(self, name: str, variable: str) -> Any:
        try:
            value = self._files[name].get_tensor(name)
        except (TypeError, AttributeError, safetensors.SafetensorError):
            kind = self._files[name].get_slice(name).get_dtype()
            raise UsageError(f"{self.path} has {name} as {kind}. Save it as float32.") from None
        return np.transpose(value, _axes(name, variable, value.ndim))

    def _opened(self, path: str) -> Any:
        """Opens one file. One on a bucket is copied first, as the library needs a disk."""
        local = local_path(path)
        try:
            if not local:
                self._copies = self._copies or tempfile.TemporaryDirectory()
                local = os.path.join(self._copies.name, os.path.basename(path))
                tf.io.gfile.copy(path, local)
            return safetensors.safe_open(local, "np")
        except (OSError, tf.errors.OpError, safetensors.SafetensorError) as error:
            fix = "Fetch it again."
            if local and os.path.isfile(local) and os.path.getsize(local) < 1024:
                fix = "If it is a Git LFS pointer, run `git lfs pull`."
            raise UsageError(f"Cannot read {path} as safetensors ({error}). {fix}") from None


def _axes(name: str, variable: str, rank: int) -> list[int]:
    """Returns the order of a stored weight's axes that the variable has.

    PyTorch's `weight` begins with the outputs and inputs, and a `kernel` ends with them.
    """
    if rank > 1 and name.rpartition(".")[2] == "weight" and variable.endswith("kernel"):
        return [*range(2, rank), 1, 0]
    return list(range(rank))


def safetensors_in(folder: str) -> Safetensors | None:
    """Opens `model.safetensors`, or its shards, or else the only such file, if any."""
    names = [name for name in files.names_in(folder) if name.endswith(SUFFIX)]
    shards = [name for name in names if name.startswith("model-") and "-of-" in name]
    if not names:
        return None
    if f"model{SUFFIX}" in names:
        chosen = [f"model{SUFFIX}"]
    elif shards:
        chosen = shards
    elif len(names) == 1:
        chosen = names
    else:
        raise UsageError(f"{folder} has several {SUFFIX} files. Name one model{SUFFIX}.")
    return Safetensors([os.path.join(folder, name) for name in chosen])


def in_folder(folder: str, refusal: Callable[[str], UsageError]) -> Weights:
    """Returns the weights of a published model, a model directory or an export."""
    if found := safetensors_in(folder):
        return found
    names = files.names_in(folder)
    folder = without_wildcards(folder)
    prefixes = [name.removesuffix(".index") for name in names if name.endswith(".index")]
    if "saved_model.pb" in names:
        prefixes = [os.path.join("variables", "variables")]
    if not prefixes:
        pickles = [name for name in names if name.endswith(_PICKLES)]
        cause = f" {pickles[0]} is a pickle, and unpickling can run any code." if pickles else ""
        raise refusal(
            f"it has no model{SUFFIX} and no TensorFlow checkpoint.{cause} Choose a model that "
            "has one, or convert its weights to safetensors."
        )
    # Of a run's checkpoints, the one with the highest number.
    path = os.path.join(folder, max(prefixes, key=lambda name: (len(name), name)))
    try:
        return CheckpointWeights(path, tf.compat.v1.train.NewCheckpointReader(path))
    except (tf.errors.OpError, IndexError, ValueError):
        raise refusal(f"the checkpoint {path} is damaged. Fetch it again.") from None
