"""`tf.contrib.lookup`, whose first argument was named `mapping`."""

from typing import Any

from tensorflow.python.ops import lookup_ops


def index_table_from_tensor(mapping: Any, *args: Any, **kwargs: Any) -> Any:
    """Returns a table from each string of `mapping` to its position."""
    return lookup_ops.index_table_from_tensor(mapping, *args, **kwargs)


def index_to_string_table_from_tensor(mapping: Any, *args: Any, **kwargs: Any) -> Any:
    """Returns a table from each position in `mapping` to its string."""
    return lookup_ops.index_to_string_table_from_tensor(mapping, *args, **kwargs)
