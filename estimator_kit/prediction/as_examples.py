"""Gives a table's rows to an export that parses Examples, as a canned Estimator's does."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.assembly import references
from estimator_kit.contract.encoder import Arrays
from estimator_kit.serving.inputs import examples, parse_spec
from estimator_kit.serving.inputs.parse_spec import Feature
from estimator_kit.serving.signatures import Signature


def specs_for(signature: Signature) -> Mapping[str, Any]:
    """Returns the columns to read: the features that the signature parses, or else its inputs.

    All but single floats are read as text, which keeps lists and every digit of an id.
    """
    try:
        features = parse_spec.features_of(signature)
    except parse_spec.Unreadable:
        return {}  # Records need no columns, and other data gets this error later.
    specs = {}
    for name, feature in features.items():
        is_single_float = feature.dtype == tf.float32 and feature.size == 1
        specs[name] = tf.TensorSpec([None], tf.float32 if is_single_float else tf.string)
    return specs or signature.inputs


def are_serialized(batch: Arrays, features: Mapping[str, Feature]) -> bool:
    """Returns whether a batch is one column of Examples already, as a Dataset's may be."""
    if len(batch) != 1:
        return False
    ((name, column),) = batch.items()
    return name not in features and isinstance(column[0], bytes)


def serialized(batch: Arrays, features: Mapping[str, Feature]) -> list[bytes]:
    """Returns an Example for each row of a batch."""
    item_end = references.import_builder("input_fns.sources.tables.cells").ITEM_END

    def with_lists(cell: Any) -> Any:
        is_list = isinstance(cell, str) and cell.endswith(item_end)
        return cell.split(item_end)[:-1] if is_list else cell

    columns = {name: list(map(with_lists, column)) for name, column in batch.items()}
    return examples.serialized(columns, features, names_row=False)
