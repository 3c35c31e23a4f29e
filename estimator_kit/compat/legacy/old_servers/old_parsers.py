"""The old forms of the ops that parse Examples. Those take only batches, and no ragged features."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_servers.splicing import Form, NoOldForm, Original


def _parse_example(node: Original) -> Any:
    if node.attr("ragged_value_types"):
        raise NoOldForm
    parsed = node.as_op(
        "ParseExample",
        sparse_keys=list(node.constant("sparse_keys")),
        dense_keys=list(node.constant("dense_keys")),
        **_as_batch(node, "serialized", "names"),
    )
    return _with_the_rank_of_the_input(node, parsed)


def _parse_sequence_example(node: Original) -> Any:
    if node.attr("context_ragged_value_types") or node.attr("feature_list_ragged_value_types"):
        raise NoOldForm
    kinds = ("context_sparse", "context_dense", "feature_list_sparse", "feature_list_dense")
    keys = {f"{kind}_keys": list(node.constant(f"{kind}_keys")) for kind in kinds}
    may_be_missing = node.constant("feature_list_dense_missing_assumed_empty").astype(bool)
    optional_keys = node.constant("feature_list_dense_keys")[may_be_missing]
    parsed = node.as_op(
        "ParseSequenceExample",
        Ncontext_dense=len(keys["context_dense_keys"]),
        feature_list_dense_missing_assumed_empty=list(optional_keys),
        **keys,
        **_as_batch(node, "serialized", "debug_name"),
    )
    return _with_the_rank_of_the_input(node, parsed)


def _as_batch(node: Original, *names: str) -> dict[str, tf.Tensor]:
    """Returns those inputs as vectors, unless they are known to be vectors already."""
    if node.rank("serialized") == 1:
        return {}
    return {name: tf.reshape(node.inputs[name], [-1]) for name in names}


def _with_the_rank_of_the_input(node: Original, parsed: Any) -> Any:
    """Takes the batch's axis from all outputs, if the input is a single Example when it runs."""
    rank = node.rank("serialized")
    if rank == 1:
        return parsed
    batch_shape = tf.shape(node.inputs["serialized"]) if rank is None else tf.zeros([0], tf.int32)
    first_axis = 1 - tf.size(batch_shape)
    results = []
    for name, tensors in parsed._asdict().items():
        for tensor in tensors:
            if name.endswith("sparse_indices"):
                results.append(tensor[:, first_axis:])
            elif name.endswith("sparse_shapes"):
                results.append(tensor[first_axis:])
            elif name.endswith("sparse_values"):
                results.append(tensor)
            else:
                shape = tf.concat([batch_shape, tf.shape(tensor)[1:]], 0)
                results.append(tf.reshape(tensor, shape))
    return results


FORMS: dict[str, Form] = {
    "ParseExampleV2": _parse_example,
    "ParseSequenceExampleV2": _parse_sequence_example,
}
