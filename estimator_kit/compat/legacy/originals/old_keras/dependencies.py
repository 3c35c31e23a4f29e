"""Supplies what standalone Keras stood on, and today's libraries lack."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any

import numpy as np
from packaging import version
from tensorflow.python.types import internal

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.views import View
from estimator_kit.compat.patches import Patch, Scope

_patch = functools.partial(Patch, scope=Scope.TF1, on_demand=True)
_TENSOR_LIKE = _patch(
    "python.framework.ops:_TensorLike",
    reason="Standalone Keras tells tensors from other values by it",
    adds=True,
)
_ATTRIBUTES = _patch(
    "h5py:AttributeManager.__getitem__",
    reason="Standalone Keras and its users decode an HDF5 file's attributes, as h5py 2 gave bytes",
)
_VALUE = _patch(
    "h5py:Dataset.value", reason="Users of standalone Keras read weights by it", adds=True
)
_BACKEND = _patch("$KERAS_BACKEND", reason="Is `tensorflow` while standalone Keras loads")
_BACKENDS_OF_KERAS_3 = ("", "jax", "numpy", "openvino", "torch")


def supply() -> None:
    """Patches TensorFlow and h5py, before standalone Keras loads."""
    _TENSOR_LIKE.set(internal.NativeObject)
    if _ATTRIBUTES.applies:
        _ATTRIBUTES.wrap(_read_attribute)
        _VALUE.set(property(lambda dataset: dataset[()]))
    # Python 3.12 has dropped distutils.
    stand_in = View("distutils.version", version, StrictVersion=version.Version)
    redirect.register("distutils", lambda *_: stand_in, redirect.OLD_KERAS)


@contextlib.contextmanager
def loading(module: ModuleType) -> Iterator[None]:
    """Supplies what one module of Keras needs, while and after the block runs it."""
    if module.__name__ in ("keras.backend", "keras.backend.load_backend"):
        with _tensorflow_as_backend():
            yield
    else:
        yield
    if module.__name__.startswith("keras.datasets.") and "np" in vars(module):
        # NumPy allowed pickles by default until 1.16.3, and imdb and reuters are stored as such.
        vars(module)["np"] = _NumPyWithPickles()


class _NumPyWithPickles:
    """Is NumPy, but for the default of `load`, and for `array`, which takes uneven rows."""

    load = staticmethod(functools.partial(np.load, allow_pickle=True))

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    @staticmethod
    def array(rows: Any) -> Any:
        """Returns an array, of objects if the rows differ in length."""
        try:
            return np.array(rows)
        except ValueError:
            return np.array(rows, dtype=object)


@contextlib.contextmanager
def _tensorflow_as_backend() -> Iterator[None]:
    """Overrides the back end that was set for Keras 3, which reads the same variable and file."""
    is_for_keras_3 = os.environ.get("KERAS_BACKEND", "") in _BACKENDS_OF_KERAS_3
    with _BACKEND.overwritten("tensorflow") if is_for_keras_3 else contextlib.nullcontext():
        yield


def _read_attribute(read: Any, attributes: Any, name: str) -> Any:
    """Returns text as bytes where h5py 2 did. Keras always gets bytes, as it always decodes."""
    import h5py

    value = read(attributes, name)
    is_text = isinstance(value, str) or (isinstance(value, np.ndarray) and value.dtype == object)
    if not is_text:
        return value
    reader = _reader(sys._getframe(1))
    if redirect.OLD_KERAS in reader:
        return _as_bytes(value)
    stored_as = h5py.check_string_dtype(attributes.get_id(name).dtype)
    is_ascii = stored_as is not None and stored_as.encoding == "ascii"
    return _as_bytes(value) if is_ascii and redirect.expects_numpy_1(reader) else value


def _reader(frame: FrameType) -> dict[str, Any]:
    """Returns the globals of the code that asked h5py for an attribute."""
    between = ("h5py.", "collections.abc", "estimator_kit.compat.")
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(between):
        frame = frame.f_back
    return frame.f_globals


def _as_bytes(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        if value.size and all(isinstance(each, str) for each in value.flat):
            return np.reshape([_as_bytes(each) for each in value.flat], value.shape)
        return value
    return value.encode("utf-8", "surrogateescape")
