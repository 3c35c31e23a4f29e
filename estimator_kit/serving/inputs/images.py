"""Takes image files and uint8 pixels for a model that was trained on images."""

import functools
import os
import pkgutil
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from estimator_kit.contract import parts
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import DATA_FILE, INPUTS_KEY
from estimator_kit.contract.wording import gist, listing
from estimator_kit.pretrained import model, resnet
from estimator_kit.serving import feeding

_FEATURE_OF_A_FILE = "image/encoded"
_INSPECTION = "input_fns.sources.images.inspection"


class ImageFile(NamedTuple):
    """One image that a caller has given, with what names it in an error."""

    key: str
    """The model's input that it becomes."""
    place: str
    content: bytes


class Images:
    """What an export's `data.json` says about its images. It imports `input_fns` only for files.

    Args:
        export: its folder, or None for a model_fn.
    """

    def __init__(self, export: str | None) -> None:
        self._stored = stored = feeding.settings_in(export, DATA_FILE)
        is_resnet = feeding.settings_in(export, model.FILE).get("network") in resnet.DEPTHS
        self._features: dict[str, str] = {}
        """For each input that was decoded from a file, the feature of an Example that holds one."""
        self._scaled: set[str] = set()
        """The inputs whose pixels run from 0 to 1."""
        if stored.get("kind") == "images":
            self._features[INPUTS_KEY] = _FEATURE_OF_A_FILE
            self._scaled.add(INPUTS_KEY)
        elif stored.get("kind") == "records":
            for key, field in stored["fitted"]["fields"].items():
                if field["kind"] == "image" and not field.get("steps_of"):
                    self._features[key] = field["name"]
                if field["kind"] in ("image", "pixels") and not stored["fitted"]["is_deepvariant"]:
                    self._scaled.add(key)
        elif is_resnet and stored and not stored.get("preprocess"):
            self._scaled.add(INPUTS_KEY)

    def with_pixels_scaled(self, inputs: Any, tensors: Mapping[str, tf.Tensor]) -> Any:
        """Returns the inputs with any uint8 pixels divided by 255, where training did so."""
        keys = [key for key in self._scaled if key in tensors and tensors[key].dtype.is_floating]
        if not keys:
            return inputs
        if isinstance(inputs, Mapping):
            return {name: _scaled(x, name) if name in keys else x for name, x in inputs.items()}
        return inputs if feeding.is_named(inputs) else _scaled(inputs, keys[0])

    def read_files(
        self, inputs: Any, tensors: Mapping[str, tf.Tensor]
    ) -> tuple[dict[str, Any], list[ImageFile]] | None:
        """Returns the features of Examples and the images in them, or None if no file is given.

        Args:
            inputs: files alone, or named columns. An image's column has the name of the model's
                input or of the records' feature.
            tensors: the inputs of the default signature.
        """
        if not feeding.is_named(inputs):
            return self._read_unnamed([inputs] if _is_file(inputs) else inputs, tensors)
        if not self._features:
            return None
        if hasattr(inputs, "to_pydict"):
            inputs = inputs.to_pydict()
        columns, images = {str(name): inputs[name] for name in inputs}, []
        for key, feature in self._features.items():
            name = feature if feature in columns else key
            if _holds_files(columns.get(name)):
                read = [self._read(key, row, each) for row, each in enumerate(columns.pop(name))]
                columns[feature] = [image.content for image in read]
                images += read
        return (columns, images) if images else None

    def refuse_damaged(self, images: Iterable[ImageFile]) -> None:
        """Decodes each image, and raises the error that training gives for the first bad one."""
        for image in images:
            self._checks[image.key].thoroughly(image.content, image.place)

    def _read_unnamed(
        self, inputs: Any, tensors: Mapping[str, tf.Tensor]
    ) -> tuple[dict[str, Any], list[ImageFile]] | None:
        takes_pixels = any(
            (x.shape.rank or 0) > 2 and x.dtype != tf.string for x in tensors.values()
        )
        if not (self._features or takes_pixels) or not _holds_files(inputs):
            return None
        if not self._features:
            raise UsageError(
                "The model was not trained on image files, so it cannot tell how to read one. Give "
                "an array, prepared as for training."
            )
        keys = [key for key in self._features if key in tensors] or list(self._features)
        if len(keys) > 1:
            names = listing(self._features[key] for key in keys)
            raise UsageError(f"The model takes the images {names}. Give a dict for each example.")
        return self.read_files({keys[0]: inputs}, tensors)

    def _read(self, key: str, row: int, file: Any) -> ImageFile:
        if not _is_file(file):
            raise UsageError(f"Row {row:,} has {file!r:.60} for an image. Give a path or bytes.")
        if isinstance(file, str | os.PathLike):
            place = os.path.expanduser(os.fsdecode(file))
            image = ImageFile(key, place, _content(place))
        else:
            image = ImageFile(key, f"Image {row:,}", bytes(file))
        self._checks[key].quickly(image.content, image.place)
        return image

    @functools.cached_property
    def _checks(self) -> dict[str, Any]:
        """The `FileCheck` of each input that is decoded from a file."""
        from_json = pkgutil.resolve_name(parts.ENCODERS[self._stored["kind"]].reference)
        encoder = from_json(self._stored["fitted"], None)
        if self._stored["kind"] == "images":
            formats = encoder.formats
        else:
            formats = {key: field.image_format for key, field in encoder.fields.items()}
        check = pkgutil.resolve_name(_INSPECTION).FileCheck
        return {key: check(formats[key]) for key in self._features}


def _is_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike | bytes | bytearray | memoryview)


def _holds_files(column: Any) -> bool:
    """Returns whether a list, an array or a Series has paths or bytes, by its first value."""
    dtype_kind = getattr(getattr(column, "dtype", None), "kind", None)
    if not isinstance(column, list | tuple) and dtype_kind not in ("O", "S", "U"):
        return False
    return _is_file(next((value for value in column if value is not None), None))


def _content(path: str) -> bytes:
    most = pkgutil.resolve_name(_INSPECTION).MAX_FILE_BYTES
    try:
        status = tf.io.gfile.stat(path)
        if status.is_directory:
            raise UsageError(f"{path} is a folder. Give a list of the image files in it.")
        if status.length > most:
            raise UsageError(f"{path} has {status.length:,} bytes, too many for an image.")
        with tf.io.gfile.GFile(path, "rb") as file:
            return file.read(status.length)
    except tf.errors.NotFoundError:
        raise UsageError(f"There is no image file {path}. Check the path.") from None
    except tf.errors.OpError as error:
        raise UsageError(f"Cannot read the image {path:.200}: {gist(error.message):.300}") from None


def _scaled(pixels: Any, name: str) -> Any:
    array = feeding.as_array(pixels, name)
    return array / np.float32(255) if array.dtype == np.uint8 else array
