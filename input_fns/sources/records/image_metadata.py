"""Tells an image's metadata, such as its height, from features that only have such a name."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

from estimator_kit.contract.wording import listing
from input_fns.base.findings import BadRecord, warn
from input_fns.sources.images import readings
from input_fns.sources.records import deepvariant, feature_lists
from input_fns.sources.records.feature_lists import FeatureMap
from input_fns.sources.records.fields import Field, stated_shape

_IMAGE_METADATA = re.compile(
    r"image/.*|(img_|image_)?(height|width|depth|channels|shape|format|filename)"
)
_VARIANT_METADATA = re.compile(
    r"variant/encoded|alt_allele_indices/encoded|locus|variant_type|sequencing_type|denovo_label"
)
_DEPTHS = {1, 2, 3, 4, 8, 16, 24, 32}  # Channels or bits.
_COMPARED_RECORDS = 32


def names_in(fields: Mapping[str, Field], sample: list[FeatureMap], source: str) -> set[str]:
    """Returns the features to leave out, and warns of numbers that the images do not bear out."""
    images = [field for field in fields.values() if field.is_picture]
    is_variant = any(map(deepvariant.is_example, sample[:1]))
    if not images:
        return set()
    found, doubtful = set(), []
    for name, field in fields.items():
        if field.is_picture:
            continue
        if not (_IMAGE_METADATA.fullmatch(name) or _VARIANT_METADATA.fullmatch(name)):
            continue
        if field.kind == "string" or is_variant or _describes(name, images, sample):
            found.add(name)
        elif name.startswith("image/") or not (field.kind == "float" or field.steps_of):
            # Whole numbers may be the size from before the image was shrunk.
            doubtful.append(name)
    if doubtful:
        warn(
            f"Leaving out what is named like a note on the images of {source}: "
            f"{listing(doubtful)}. To learn from it, list it with the others in --features."
        )
    return found | set(doubtful)


def _describes(name: str, images: list[Field], sample: list[FeatureMap]) -> bool:
    """Returns whether in most records it holds the size, the depth or the shape of an image."""
    records = [features for features in sample if name in features][:_COMPARED_RECORDS]
    if name.endswith("depth") and not _is_nearly_constant(name, records):
        return False
    agreeing = 0
    for features in records:
        values = feature_lists.values_of(features[name])
        if any(_agrees(name, values, _shape(image, features)) for image in images):
            agreeing += 1
    return 2 * agreeing > len(records)


def _agrees(name: str, values: list[Any], shape: list[int]) -> bool:
    """Returns whether a feature of this name would have these values for an image of this shape."""
    if name.endswith(("depth", "channels")):
        return len(values) == 1 and values[0] in _DEPTHS.union(shape[2:])
    if name.endswith("shape"):
        return set(shape[:2]) <= set(values)
    return name.endswith(("height", "width")) and values in (shape[:1], shape[1:2])


def _is_nearly_constant(name: str, records: list[FeatureMap]) -> bool:
    """Returns whether it has two values at most. A measured depth would have more."""
    return len({tuple(feature_lists.values_of(features[name])) for features in records}) <= 2


def _shape(image: Field, features: FeatureMap) -> list[int]:
    """Returns the shape of this record's image, or the field's if the record does not tell."""
    if image.kind == "pixels":
        shape = stated_shape(features, image.shape_features) or image.step_shape
        return [*shape[:2], image.shape[-1]]
    with contextlib.suppress(BadRecord, IndexError, TypeError):
        if image.name in features:
            content = feature_lists.values_of(features[image.name])[0]
            return list(readings.AS_STORED.header(content).size)
    return image.step_shape
