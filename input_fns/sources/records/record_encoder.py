"""The encoder of TFRecord files: their fields, and what DeepVariant says about its own."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from typing_extensions import override

from estimator_kit.contract.keys import WEIGHT_KEY
from input_fns.base.data_source import LABELS
from input_fns.sources.images.decoding import ImageFormat
from input_fns.sources.images.image_encoder import EncoderWithImages
from input_fns.sources.records import deepvariant
from input_fns.sources.records.fields import Field


@dataclasses.dataclass(eq=False)
class RecordEncoder(EncoderWithImages):
    """How the training records were parsed. An export parses an Example in the same way."""

    kind = "records"

    fields: dict[str, Field]
    """The record's feature behind each of the pipeline's columns."""
    is_deepvariant: bool
    example_info: dict[str, Any] | None
    """DeepVariant's description of its pileups, if one lay beside the training data."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], classes: list[str] | None) -> "RecordEncoder":
        """Reads what `to_json` returned."""
        fields = {key: Field.from_json(field) for key, field in stored["fields"].items()}
        return cls(fields, stored["is_deepvariant"], stored["example_info"])

    @override
    def to_json(self) -> dict[str, Any]:
        return {
            "fields": {key: field.to_json() for key, field in self.fields.items()},
            "is_deepvariant": self.is_deepvariant,
            "example_info": self.example_info,
        }

    @property
    @override
    def image_format(self) -> ImageFormat | None:
        images = (field.image_format for field in self.fields.values() if field.kind == "image")
        return next(images, None)

    @override
    def sidecars(self) -> Mapping[str, str]:
        return {deepvariant.INFO_FILE: json.dumps(self.example_info)} if self.example_info else {}

    @override
    def without_labels(self) -> "RecordEncoder":
        features = {key: x for key, x in self.fields.items() if key not in (LABELS, WEIGHT_KEY)}
        return dataclasses.replace(self, fields=features)

    def with_labels_as_text(self) -> "RecordEncoder":
        """Returns the encoder that leaves a text label for a `preprocess` function to number."""
        label = dataclasses.replace(self.fields[LABELS], is_numbered=False)
        return dataclasses.replace(self, fields=self.fields | {LABELS: label})
