"""Shows a SequenceExample's lists beside its context, as if all were features of an Example."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

FeatureMap = Mapping[str, Any]
"""One record's Features and FeatureLists, by name."""

# Ends the name of a list if the context has a feature of the same name.
_CLASH_SUFFIX = "/steps"


def features_in(record: bytes) -> FeatureMap:
    """Returns a map of Features and FeatureLists. An Example is a context without lists."""
    message = tf.train.SequenceExample.FromString(record)
    context = message.context.feature
    if not message.HasField("feature_lists"):
        return context
    features = dict(context)
    for name, steps in message.feature_lists.feature_list.items():
        features[name + _CLASH_SUFFIX if name in context else name] = steps
    return features


def is_list(feature: Any) -> bool:
    """Returns whether this is a SequenceExample's FeatureList, rather than a Feature."""
    return isinstance(feature, tf.train.FeatureList)


def stored_name(name: str, features: FeatureMap) -> str:
    """Returns the name that the record itself has for one of the lists in `features`."""
    short = name.removesuffix(_CLASH_SUFFIX)
    return short if short in features and not is_list(features[short]) else name


def steps_of(feature: Any) -> Any:
    """Returns a list's Features, or a Feature as the only one."""
    return feature.feature if is_list(feature) else [feature]


def values_of(feature: Any) -> list[Any]:
    """Returns all of the values in a Feature or a list."""
    kinds = ((step, step.WhichOneof("kind")) for step in steps_of(feature))
    return [value for step, kind in kinds if kind for value in getattr(step, kind).value]
