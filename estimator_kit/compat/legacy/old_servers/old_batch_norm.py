"""The old form of fused batch norm, which Keras also uses for layer norm.

1.15 has the op, but its kernel takes less than today's: only images, and in training no moving
averages. On a CPU, the channels must come last.
"""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_servers.splicing import Form, Original, attribute


def exceeds_the_kernel(node: Any) -> bool:
    """Returns whether a stored node may need the form although 1.15 would load it."""
    if node.op not in FORMS or not attribute(node, "is_training").b:
        return False
    return bool(node.op == "FusedBatchNormV3" or attribute(node, "data_format").s != b"NHWC")


def _batch_norm(node: Original) -> Any:
    is_training, factor = node.attr("is_training"), node.attr("exponential_avg_factor")
    no_averages = dict.fromkeys(["mean", "variance"], tf.zeros([0])) if is_training else {}
    results = _on_images(node, ["x"], exponential_avg_factor=1.0, **no_averages)
    if is_training and factor != 1:
        for index, name in ((1, "mean"), (2, "variance")):
            results[index] = (1 - factor) * node.inputs[name] + factor * results[index]
    return results


def _on_images(node: Original, names: list[str], **changes: Any) -> list[tf.Tensor]:
    """Builds the op with those inputs as NHWC, and gives its first result their layout back."""
    layout = node.attr("data_format").decode()
    channels_last = layout.replace("C", "") + "C"
    inputs = {name: _transposed(node.inputs[name], layout, channels_last) for name in names}
    shape = tf.shape(inputs["x"])
    if "D" in layout:
        folded = [shape[0], shape[1] * shape[2], shape[3], shape[4]]
        inputs = {name: tf.reshape(x, folded) for name, x in inputs.items()}
    first, *others = node.as_op(node.op.type, data_format="NHWC", **inputs, **changes)
    if "D" in layout:
        first = tf.reshape(first, shape)
    return [_transposed(first, channels_last, layout), *others]


def _transposed(x: tf.Tensor, layout: str, wanted: str) -> tf.Tensor:
    return x if layout == wanted else tf.transpose(x, [layout.index(axis) for axis in wanted])


FORMS: dict[str, Form] = {
    "FusedBatchNormV3": _batch_norm,
    "FusedBatchNormGradV3": lambda node: _on_images(node, ["x", "y_backprop"]),
}
