"""One feature of an Example: how the graph parses it, and what can be wrong with it."""

import dataclasses
import math
from typing import Any

import tensorflow as tf

from input_fns.base.findings import BadRecord
from input_fns.sources.images import inspection
from input_fns.sources.images.decoding import ImageFormat, resized

LISTS = {"int": "int64_list", "float": "float_list", "string": "bytes_list"}
RAW_DTYPES = ("uint8", "int8", "uint16", "int16", "int32", "int64", "float16", "float32", "float64")
KINDS = (*LISTS, "image", "mask", "pixels", *(f"raw_{dtype}" for dtype in RAW_DTYPES))

_DTYPES = {"int": tf.int64, "float": tf.float32}
_CONTENTS = {"int64_list": "whole numbers", "float_list": "floats", "bytes_list": "bytes"}


@dataclasses.dataclass(frozen=True)
class Field:
    name: str
    kind: str
    shape: list[int]
    is_padded: bool = False
    resizes: bool = False
    is_binary: bool = False
    shape_features: list[str] = dataclasses.field(default_factory=list)
    """Where each record of raw pixels states their shape."""

    @property
    def image_format(self) -> ImageFormat | None:
        is_encoded = self.kind in ("image", "mask")
        return ImageFormat(self.shape, self.resizes, self.is_binary) if is_encoded else None

    @property
    def decodes_each(self) -> bool:
        return self.resizes or self.image_format is not None

    def parsers(self) -> dict[str, Any]:
        dtype = _DTYPES.get(self.kind, tf.string)
        if self.is_padded:
            return {self.name: tf.io.RaggedFeature(dtype)}
        parsers = {
            self.name: tf.io.FixedLenFeature(self.shape if self.kind in LISTS else [], dtype)
        }
        stated = self.shape_features if self.resizes else ()
        return parsers | {name: tf.io.RaggedFeature(tf.int64) for name in stated}

    def unpack(self, batch: tf.Tensor) -> tf.Tensor:
        """Turns raw bytes into numbers, for a whole batch at once."""
        if self.kind in LISTS or self.decodes_each:
            return batch
        values = tf.io.decode_raw(batch, self._raw_dtype)
        # Stating the width makes bytes of another length an error, whatever the batch size.
        values = tf.ensure_shape(values, [batch.shape[0], math.prod(self.shape)])
        return tf.reshape(values, [batch.shape[0] or -1, *self.shape])

    def decode(self, content: tf.Tensor, stated_size: tf.Tensor | None) -> tf.Tensor:
        if self.image_format:
            return self.image_format.decode(content)
        assert stated_size is not None
        shape = [stated_size[0], stated_size[1], self.shape[2]]
        return resized(tf.reshape(tf.io.decode_raw(content, tf.uint8), shape), self.shape)

    def values_in(self, features: Any) -> Any:
        """Returns the feature's values in one record, or raises BadRecord."""
        wanted = LISTS.get(self.kind, "bytes_list")
        found = features[self.name].WhichOneof("kind") if self.name in features else None
        if found is None and self.is_padded:
            return ()
        if found is None:
            raise BadRecord(
                f"it has no feature {self.name!r}. If that is optional, give --ignore-features."
            )
        if found != wanted:
            raise BadRecord(f"{self.name!r} holds {_CONTENTS[found]}, not {_CONTENTS[wanted]}.")
        values = getattr(features[self.name], found).value
        expected = math.prod(self.shape) if self.kind in LISTS else 1
        if len(values) != expected and not self.is_padded:
            raise BadRecord(
                f"{self.name!r} has {len(values):,} values, not {expected:,}. If its length "
                f"varies, give --sequence-length and --features={self.name}:{self.kind}[?]."
            )
        if self.kind not in LISTS and not self.image_format:
            self._check_raw(len(values[0]), stated_shape(features, self.shape_features))
        return values

    @property
    def _raw_dtype(self) -> tf.DType:
        return tf.as_dtype("uint8" if self.kind == "pixels" else self.kind.removeprefix("raw_"))

    def _check_raw(self, size: int, stated: list[int]) -> None:
        shape = [*stated[:2], self.shape[2]] if self.resizes else self.shape
        if stated and stated[:2] != shape[:2]:
            raise BadRecord(
                f"{self.name!r} is {inspection.shown(stated)}, but others are "
                f"{inspection.shown(shape)}. --image-size resizes them all."
            )
        if size != (expected := math.prod(shape) * self._raw_dtype.size):
            raise BadRecord(
                f"{self.name!r} has {size:,} bytes, but the shape {inspection.shown(shape)} "
                f"takes {expected:,}."
            )


def stated_shape(features: Any, names: list[str]) -> list[int]:
    present = [name for name in names if name in features]
    return [value for name in present for value in features[name].int64_list.value]
