"""One feature of a record: how the graph parses it, and what can be wrong with it."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.base.findings import BadRecord
from input_fns.sources.images import headers, readings
from input_fns.sources.images.decoding import ImageFormat, resized
from input_fns.sources.records import feature_lists
from input_fns.sources.records.feature_lists import FeatureMap

LISTS = {"int": "int64_list", "float": "float_list", "string": "bytes_list"}
RAW_DTYPES = ("uint8", "int8", "uint16", "int16", "int32", "int64", "float16", "float32", "float64")
KINDS = (*LISTS, "image", "mask", "pixels", *(f"raw_{dtype}" for dtype in RAW_DTYPES))

_DTYPES = {"int": tf.int64, "float": tf.float32}
_CONTENTS = {"int64_list": "whole numbers", "float_list": "floats", "bytes_list": "bytes"}
_STORED_IF_SET = ("reading", "steps_of", "pads_steps", "is_numbered")


@dataclasses.dataclass(frozen=True)
class Field:
    """How one feature of the records is stored, and the shape in which the model gets it."""

    name: str
    kind: str
    shape: list[int]
    is_padded: bool = False
    resizes: bool = False
    is_binary: bool = False
    shape_features: list[str] = dataclasses.field(default_factory=list)
    """Where each record of raw pixels states their shape."""
    reading: readings.Reading = readings.AS_STORED
    steps_of: str | None = None
    """The list of a SequenceExample that it is. `shape` then starts with the number of steps."""
    pads_steps: bool = False
    """Whether the steps differ in their number of values, and so are padded too."""
    is_numbered: bool = False
    """A text label that reaches the model as the number of its class."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Field":
        """Reads what `to_json` returned."""
        return cls(**{**stored, "reading": readings.from_json(stored.get("reading"))})

    def to_json(self) -> dict[str, Any]:
        """Returns the field as `data.json` keeps it. Some entries are there only if set."""
        fields = vars(self) | {"reading": self.reading.to_json()}
        return {k: x for k, x in fields.items() if x or k not in _STORED_IF_SET}

    @property
    def step_shape(self) -> list[int]:
        """The shape of one step of a list, or of all of another feature."""
        return self.shape[1:] if self.steps_of else self.shape

    @property
    def stored_shape(self) -> list[int]:
        """`step_shape` before any bytes are decoded."""
        return self.step_shape if self.kind in LISTS else []

    @property
    def width(self) -> int:
        """How many values a record stores for it, or for each step of a list."""
        return math.prod(self.stored_shape)

    @property
    def is_picture(self) -> bool:
        """Whether it is an input image, encoded or as raw pixels. A mask is none."""
        return self.kind in ("image", "pixels")

    @property
    def image_format(self) -> ImageFormat | None:
        """How it is decoded if it is an encoded image or mask, and otherwise None."""
        if self.kind not in ("image", "mask"):
            return None
        return ImageFormat(self.step_shape, self.resizes, self.is_binary, self.reading)

    @property
    def decodes_each(self) -> bool:
        """Whether it needs `decode` for each example, which `unpack` cannot do by batch."""
        return self.resizes or self.image_format is not None

    def parsers(self) -> dict[str, Any]:
        """Returns its spec for `tf.io.parse_example`, and those of the features that size it."""
        dtype = _DTYPES.get(self.kind, tf.string)
        if self.is_padded:
            return {self.name: tf.io.RaggedFeature(dtype, self.steps_of)}
        parsers = {self.name: tf.io.FixedLenFeature(self.stored_shape, dtype)}
        if self.resizes:
            parsers |= {name: tf.io.RaggedFeature(tf.int64) for name in self.shape_features}
        return parsers

    def unpack(self, batch: tf.Tensor) -> tf.Tensor:
        """Turns raw bytes into numbers, for a whole batch at once."""
        if self.kind in LISTS or self.decodes_each:
            return batch
        values = tf.io.decode_raw(batch, self._raw_dtype)
        if self.steps_of:  # There may be none, which then have no width to check.
            return tf.reshape(values, [tf.shape(batch)[0], *self.step_shape])
        # Stating the width makes bytes of another length an error, whatever the batch size.
        values = tf.ensure_shape(values, [batch.shape[0], math.prod(self.shape)])
        return tf.reshape(values, [batch.shape[0] or -1, *self.shape])

    def decode(
        self, content: tf.Tensor, stated_size: tf.Tensor | None, is_plain: bool
    ) -> tf.Tensor:
        """Decodes one image, or resizes raw pixels of the `stated_size` to the field's shape."""
        if self.image_format:
            return self.image_format.decode(content, is_plain)
        assert stated_size is not None
        shape = [stated_size[0], stated_size[1], self.shape[2]]
        return resized(tf.reshape(tf.io.decode_raw(content, tf.uint8), shape), self.shape)

    def values_in(self, features: FeatureMap) -> Any:
        """Returns the feature's values in one record, or each step's. Raises BadRecord."""
        feature = features.get(self.name)
        if feature is not None and feature_lists.is_list(feature) != bool(self.steps_of):
            raise BadRecord(
                f"{self.name!r} is a feature list in some records, and a feature in others."
            )
        if self.steps_of:
            steps = [] if feature is None else feature.feature
            return [self._values_of_step(step, number) for number, step in enumerate(steps, 1)]
        values = self._values(feature)
        if values is None and self.is_padded:
            return ()
        if values is None:
            raise BadRecord(
                f"it has no feature {self.name!r}. If that is optional, give --ignore-features."
            )
        if not self.is_padded and len(values) != self.width:
            raise BadRecord(
                f"{self.name!r} has {len(values):,} values, not {self.width:,}. If its length "
                f"varies, give --sequence-length and --features={self.name}:{self.kind}[?]."
            )
        if self._is_raw:
            self._check_raw(len(values[0]), stated_shape(features, self.shape_features))
        return values

    def _values(self, feature: Any) -> Any:
        """Returns a Feature's values or None, and raises BadRecord if their type is wrong."""
        wanted = LISTS.get(self.kind, "bytes_list")
        found = None if feature is None else feature.WhichOneof("kind")
        if found not in (None, wanted):
            raise BadRecord(f"{self.name!r} holds {_CONTENTS[found]}, not {_CONTENTS[wanted]}.")
        return None if found is None else getattr(feature, found).value

    def _values_of_step(self, step: Any, number: int) -> Any:
        values: Any = self._values(step) or []
        if len(values) > self.width or (len(values) < self.width and not self.pads_steps):
            raise BadRecord(
                f"step {number:,} of {self.name!r} has {len(values):,} values, but those of the "
                f"training data have {'at most ' if self.pads_steps else ''}{self.width:,}."
            )
        if self._is_raw:
            self._check_raw(len(values[0]), [])
        return values

    @property
    def _is_raw(self) -> bool:
        return self.kind not in (*LISTS, "image", "mask")

    @property
    def _raw_dtype(self) -> tf.DType:
        return tf.as_dtype("uint8" if self.kind == "pixels" else self.kind.removeprefix("raw_"))

    def _check_raw(self, size: int, stated: list[int]) -> None:
        """Raises BadRecord unless `size` bytes, of any `stated` shape, fit the field."""
        shape = [*stated[:2], self.shape[2]] if self.resizes else self.step_shape
        if stated and stated[:2] != shape[:2]:
            raise BadRecord(
                f"{self.name!r} is {headers.dimensions(stated)}, but others are "
                f"{headers.dimensions(shape)}. --image-size resizes them all."
            )
        expected = math.prod(shape) * self._raw_dtype.size
        if size != expected:
            raise BadRecord(
                f"{self.name!r} has {size:,} bytes, but the shape {headers.dimensions(shape)} "
                f"takes {expected:,}."
            )


def stated_shape(features: FeatureMap, names: list[str]) -> list[int]:
    """Returns the whole numbers in those of the named features that the record has."""
    present = [x for x in names if x in features and not feature_lists.is_list(features[x])]
    return [value for name in present for value in features[name].int64_list.value]
