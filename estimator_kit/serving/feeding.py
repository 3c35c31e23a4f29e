"""The one route by which `Predictor` and `predict` feed a model and read its answer."""

import contextlib
import dataclasses
import json
import os
import pkgutil
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.contract import parts, receivers
from estimator_kit.contract.encoder import Arrays, Encoder, PlainEncoder
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from estimator_kit.filesystem import files
from estimator_kit.serving.signatures import SIDECARS, Layout, Signature


@dataclasses.dataclass(frozen=True)
class Feeder:
    """Runs a loaded signature on inputs that `encoder` has encoded, and decodes its outputs."""

    signature: Signature
    encoder: Encoder
    batch_size: int

    def answer(self, encoded: Any) -> Arrays:
        """Returns the predictions, in the data's own terms."""
        outputs = self.run(conformed(encoded, self.signature))
        return self.encoder.decode(encoded, outputs)

    def run(self, values: Arrays) -> Arrays:
        """Returns the signature's outputs for the result of `conformed`, with bytes as text."""
        outputs = self.signature.run(values, self.batch_size)
        return {name: _readable(name, value) for name, value in outputs.items()}


def load_encoder(data_file: str) -> Encoder:
    """Returns the encoder in a `data.json`, or a plain one if that would change nothing.

    This avoids importing `input_fns` needlessly, as a project may have a module of that name.
    """
    stored = json.loads(files.read(data_file) or "{}")
    kind = parts.ENCODERS.get(stored.get("kind"))
    if kind is None or not kind.encodes_in_python:
        return PlainEncoder()
    return pkgutil.resolve_name("input_fns.base.fitted_state:FittedState").load(data_file).encoder


def settings_in(export: str | None, name: str) -> dict[str, Any]:
    """Returns what one of an export's JSON files holds, or nothing if there is no such file."""
    if export is None:
        return {}
    path = os.path.join(export, SIDECARS, name)
    try:
        return dict(json.loads(files.read(path) or "{}"))
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is damaged ({error}). Export the model again.") from None


def is_named(inputs: Any) -> bool:
    """Returns whether the inputs have names, as a dict and a DataFrame do and a Series does not."""
    return isinstance(inputs, Mapping) or hasattr(inputs, "columns")


def as_array(value: Any, name: str) -> Any:
    """Returns one input as an array with a row per example, and any text as Python objects."""
    # NumPy's own strings lose the NULs at their ends, which a serialized Example may have.
    is_list = isinstance(value, list | tuple)
    has_text = is_list and len(value) > 0 and isinstance(value[0], str | bytes)
    try:
        array = np.asarray(value, object if has_text else None)
    except ValueError:
        raise UsageError(f"The rows of {name!r} differ in length. Pad them to one.") from None
    if not array.ndim:
        raise UsageError(f"{name!r} is a single value. Give one row per example, as in [value].")
    return array.astype(object) if array.dtype.kind in "SU" else array


def conformed(inputs: Any, signature: Signature, optional: Collection[str] = ()) -> Arrays:
    """Returns the inputs under the names, shapes and dtypes that a signature takes.

    It leaves out what the model does not take, such as a table's labels, and raises UsageError for
    what does not fit.
    """
    tensors = signature.inputs
    required = [name for name in tensors if name not in optional]
    if not is_named(inputs):
        if len(required) != 1:
            raise UsageError(f"The model takes {listing(required)}. Give a dict of those.")
        inputs = {required[0]: inputs}
    given = {str(name): inputs[name] for name in inputs}
    if not given.keys() >= set(required):
        given |= {new: given[name] for name, new in receivers.signature_names(given).items()}
    if absent := [name for name in required if name not in given]:
        raise UsageError(f"The input lacks {listing(absent)}. It has {listing(inputs)}.")
    values = {name: given[name] for name in tensors if name in given}
    for name, value in values.items():
        if not _fits_already(value, signature.layouts.get(name)):
            values[name] = _conformed_array(value, name, tensors[name])
    if len({len(value) for value in values.values()}) != 1:
        counts = ", ".join(f"{name!r} has {len(value):,}" for name, value in values.items())
        raise UsageError(
            f"The inputs must have one row per example, but {counts or 'none is given'}."
        )
    return values


def _readable(name: str, value: Any) -> Any:
    """Turns bytes into text, unless TensorFlow Serving's rule for names marks them as binary."""
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    if array.dtype == object and not name.endswith("_bytes"):
        with contextlib.suppress(UnicodeDecodeError, TypeError):
            texts = list(map(bytes.decode, array.ravel().tolist()))
            return np.array(texts, object).reshape(array.shape)
    return array


def _fits_already(value: Any, layout: Layout | None) -> bool:
    """Returns whether an input needs none of the checks, which outlast a small model's run."""
    if type(value) is not np.ndarray or not value.ndim or layout != (value.dtype, value.shape[1:]):
        return False
    return value.dtype != object or _is_all(value, str, bytes)


def _is_all(array: Any, *types: type) -> bool:
    return set(map(type, array.ravel().tolist())).issubset(types)


def _conformed_array(value: Any, name: str, tensor: Any) -> Any:
    array = as_array(value, name)
    example_shape = tensor.shape[1:]
    if array.shape == (0,):
        shape = [size or 1 for size in example_shape] if tensor.shape.rank else []
        return np.empty([0, *shape], tensor.dtype.as_numpy_dtype)
    if tensor.shape.rank and example_shape[-1:] == [1] and array.ndim == tensor.shape.rank - 1:
        with_axis = array[..., None]  # Grey images and single columns often come without it.
        array = with_axis if example_shape.is_compatible_with(with_axis.shape[1:]) else array
    if not example_shape.is_compatible_with(array.shape[1:]):
        wanted = ", ".join(["N", *(str(size or "any") for size in example_shape)])
        raise UsageError(
            f"{name!r} has the shape {list(array.shape)}, and the model takes [{wanted}] for "
            "N examples."
        )
    return _converted(array, name, tensor.dtype)


def _converted(array: Any, name: str, dtype: tf.DType) -> Any:
    """Returns the array in the model's dtype, unless that would change what it means."""
    wrong = UsageError(
        f"{name!r} holds {array.dtype} values that do not fit the model's {dtype.name}."
    )
    if dtype == tf.string:
        if array.dtype == object and _is_all(array, str, bytes):
            return array
        # pandas reads an empty cell as NaN.
        texts = ["" if x is None or x != x else x for x in array.flat]
        if not all(isinstance(each, str | bytes) for each in texts):
            raise UsageError(f"{name!r} must hold text, and holds {array.dtype} values.")
        return np.array(texts, object).reshape(array.shape)
    if array.dtype == np.uint8 and array.ndim > 2 and dtype.is_floating:
        raise UsageError(
            f"{name!r} holds uint8 pixels, and the model takes {dtype.name}. Scale them as in "
            "training, which is usually a division by 255."
        )
    try:
        with np.errstate(invalid="ignore"):
            converted = array.astype(dtype.as_numpy_dtype, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise wrong from None
    is_exact = dtype.is_floating or dtype.is_complex or converted is array
    if not is_exact and not np.array_equal(converted, array):
        if dtype == tf.uint8 and array.ndim > 2:
            raise UsageError(
                f"{name!r} holds {array.dtype} pixels, and the model was trained on uint8. Give "
                "whole numbers from 0 to 255."
            )
        raise wrong
    return converted
