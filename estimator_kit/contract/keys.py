"""The names of the features, files and `params` that mean something to the kit."""

from collections.abc import Mapping
from typing import Any

MASK_KEY = "is_real_example"
"""The feature that is 1.0 for an example and 0.0 for a row that only pads the batch."""

WEIGHT_KEY = "example_weight"
"""The feature that says how much each example counts, in the loss and the metrics."""

LABEL_MASK_KEY = "labels_mask"
"""The feature that is 0.0 where a sequence of labels is padded."""

LOSS_KEYS = (MASK_KEY, WEIGHT_KEY, LABEL_MASK_KEY)
"""The features that are for the loss, and never for the network."""

INPUTS_KEY = "inputs"
"""The name given to features that are one tensor rather than a dict."""

ID_PREFIX = "ids/"
"""Starts the name of a feature whose int32 values are rows of an embedding: one an example, or a
padded list that has a `NAME_mask` beside it."""

CROSS_PREFIX = "crosses/"
"""Starts the name of a feature with one int32 an example, which numbers a combination of values."""

COLUMN_PREFIX = "columns/"
"""Starts the name of a feature that a `tf.feature_column` has made of the raw ones."""

TOKEN_KEYS = ("input_ids", "input_mask", "segment_ids")
"""The features of a tokenized text, by the names that BERT gave them."""

WORD_STARTS_KEY = "word_starts"
"""The feature that has the position of each word's first token, for a label per word."""

DATA_FILE = "data.json"
"""Where a model directory keeps what was learned from the training data."""

DATA_FORMAT = 1
"""The version of that file's layout."""

BAD_VALUE = "Bad value: "
"""Starts the message of a check in the graph, which the driver turns into a UsageError."""

LABEL_SCALE = "label_scale"
"""Starts the name of the variable with a regression's means and deviations, as its two rows. With
several labels, `_` and the label's number follow."""

AVERAGE = "/ExponentialMovingAverage"
"""Ends the name of a weight's moving average."""

LOG_EVERY_PARAM = "log_every_steps"
"""Says how often a built model_fn logs its scalars."""

UNSPLIT_BATCH_PARAM = "estimator_kit_unsplit_batch"
"""Turns microbatches off for `--debug`, which cannot see into their loop."""


def split_mask(features: Any) -> tuple[Any, Any]:
    """Returns what a network takes, unwrapped if that is only "inputs", and the mask or None."""
    if not isinstance(features, Mapping):
        return features, None
    rest = {name: value for name, value in features.items() if name not in LOSS_KEYS}
    inputs = rest[INPUTS_KEY] if list(rest) == [INPUTS_KEY] else rest
    return inputs, features.get(MASK_KEY)
