"""For each newer op that old code gets, the older ops that compute the same."""

import functools
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_servers import old_batch_norm, old_datasets, old_parsers
from estimator_kit.compat.legacy.old_servers.splicing import Form, NoOldForm, Original

SEED_SCRAMBLER = "StatelessRandomGetKeyCounter"
"""The op that stands between a seed and a stateless random op. The old forms go around it."""

_THREEFRY = 2

_WIDER = {
    **dict.fromkeys([tf.bool, tf.int8, tf.uint8, tf.int16, tf.uint16], tf.int32),
    **dict.fromkeys([tf.float16, tf.bfloat16], tf.float32),
    tf.uint32: tf.int64,
}


def _in_a_wider_type(node: Original, wider: dict[tf.DType, tf.DType] = _WIDER) -> Any:
    """Computes an op in a type that holds all values of its own, which had no kernel."""
    dtype = node.attr("T")
    if dtype not in wider:
        raise NoOldForm
    inputs = {
        each.name: tf.nest.map_structure(lambda x: tf.cast(x, wider[dtype]), node.inputs[each.name])
        for each in node.op.op_def.input_arg
        if each.type_attr == "T"
    }
    return tf.cast(node.as_op(node.op.type, **inputs), node.op.outputs[0].dtype)


def _sparse_segment_reduction(node: Original) -> Any:
    indices = {name: tf.cast(node.inputs[name], tf.int32) for name in ("indices", "segment_ids")}
    return node.as_op(node.op.type, **indices)


def _sparse_segment_sum_grad(node: Original) -> Any:
    rows = tf.gather(node.inputs["grad"], node.inputs["segment_ids"])
    return tf.math.unsorted_segment_sum(rows, node.inputs["indices"], node.inputs["output_dim0"])


def _sparse_segment_grad_v2(node: Original) -> Any:
    """Returns the gradient of only the rows that were used, and their indices in order."""
    indices = node.inputs["indices"]
    used = tf.sort(tf.unique(indices).y)
    places = tf.searchsorted(used, indices)
    segment_ids = tf.cast(node.inputs["segment_ids"], tf.int32)
    if node.op.type == "SparseSegmentSumGradV2":
        rows = tf.gather(node.inputs["grad"], segment_ids)
        return tf.math.unsorted_segment_sum(rows, places, tf.size(used)), used
    changes = {"indices": places, "segment_ids": segment_ids, "output_dim0": tf.size(used)}
    return node.as_op(node.op.type.removesuffix("V2"), **changes), used


def _diagonal(node: Original) -> Any:
    """Only a band of several diagonals has to be aligned, and the old ops align it to the left."""
    if node.attr("align") != b"LEFT_LEFT" and len(set(node.constant("k").flat)) > 1:
        raise NoOldForm
    return node.as_op(node.op.type.replace("V3", "V2"))


def _stateless_random(node: Original) -> Any:
    if node.constant("alg") == _THREEFRY:
        raise NoOldForm
    seed = node.behind("key", SEED_SCRAMBLER).inputs["seed"]
    return node.as_op(node.op.type.removesuffix("V2"), seed=seed)


def _bincount(node: Original) -> Any:
    # Without shapes, a vector is known by the reshape with which `bincount` flattens its input.
    is_vector = (
        node.rank("input") == 1 or node.behind("input", "Reshape").constant("shape").size == 1
    )
    if node.attr("binary_output") or not is_vector:
        raise NoOldForm
    values, size = (tf.cast(node.inputs[name], tf.int32) for name in ("input", "size"))
    return node.as_op("Bincount", arr=values, size=size)


def _sparse_cross(node: Original) -> Any:
    if node.constant("sep") != b"_X_":
        raise NoOldForm
    unhashed = {"hashed_output": False, "num_buckets": 0, "hash_key": 0}
    # The kernel for an `internal_type` of string ends the process if it meets an integer.
    return node.as_op("SparseCross", out_type=tf.string, internal_type=tf.int64, **unhashed)


def _decode_image(node: Original) -> Any:
    """Sends the file to the decoder that its first bytes call for."""
    channels, dtype = node.attr("channels"), node.attr("dtype")

    def decode_gif(contents: tf.Tensor) -> tf.Tensor:
        frames = tf.raw_ops.DecodeGif(contents=contents)
        return frames if node.attr("expand_animations") else frames[0]

    png_dtype = tf.uint8 if dtype == tf.uint8 else tf.uint16
    decoders: dict[bytes, Any] = {
        b"GIF": decode_gif,
        b"BM": functools.partial(tf.raw_ops.DecodeBmp, channels=channels),
        b"\x89PNG": functools.partial(tf.raw_ops.DecodePng, channels=channels, dtype=png_dtype),
    }
    other, images = node.inputs["contents"], []
    for magic, decode in decoders.items():
        start = tf.strings.substr(node.inputs["contents"], 0, len(magic))
        other, matching = tf.raw_ops.Switch(data=other, pred=tf.equal(start, magic))
        images.append(decode(contents=matching))
    images.append(tf.raw_ops.DecodeJpeg(contents=other, channels=channels))
    return tf.raw_ops.Merge(inputs=[tf.image.convert_image_dtype(x, dtype) for x in images]).output


def _bessel(node: Original) -> Any:
    return node.as_op(node.op.type + "e") * tf.exp(tf.abs(node.inputs["x"]))


def _xlog1py(node: Original) -> Any:
    x, y = node.inputs["x"], node.inputs["y"]
    return tf.raw_ops.MulNoNan(x=tf.math.log1p(y), y=x)


_WIDENED = (
    "Abs Acos Acosh Add AddV2 ArgMax ArgMin AsString Asin Asinh Atan Atan2 Atanh BatchMatMulV2 "
    "Cosh Diag DiagPart Equal FloorDiv FloorMod HSVToRGB MatMul MatrixInverse Maximum Minimum "
    "Mul Neg NotEqual RGBToHSV Sign Sinh Square Sub"
)
_SEGMENT_REDUCTIONS = [
    f"SparseSegment{reduction}{variant}"
    for reduction in ("Sum", "Mean", "SqrtN")
    for variant in ("", "WithNumSegments", "Grad")
]

FORMS: dict[str, Form] = {
    **old_parsers.FORMS,
    **old_datasets.FORMS,
    **old_batch_norm.FORMS,
    **dict.fromkeys(_WIDENED.split(), _in_a_wider_type),
    **dict.fromkeys(_SEGMENT_REDUCTIONS, _sparse_segment_reduction),
    "BesselI0": _bessel,
    "BesselI1": _bessel,
    "DecodeImage": _decode_image,
    "DenseBincount": _bincount,
    "DisableCopyOnRead": lambda node: tf.no_op(),
    "Einsum": lambda node: _in_a_wider_type(node, _WIDER | {tf.int32: tf.float64}),
    "MatrixDiagPartV3": _diagonal,
    "MatrixDiagV3": _diagonal,
    "MatrixSetDiagV3": _diagonal,
    "QuantizeAndDequantizeV4": lambda node: node.as_op("QuantizeAndDequantizeV2"),
    "SparseCrossV2": _sparse_cross,
    "SparseSegmentMeanGradV2": _sparse_segment_grad_v2,
    "SparseSegmentSqrtNGradV2": _sparse_segment_grad_v2,
    "SparseSegmentSumGrad": _sparse_segment_sum_grad,
    "SparseSegmentSumGradV2": _sparse_segment_grad_v2,
    "StatelessCase": lambda node: node.as_op("Case"),
    "StatelessRandomNormalV2": _stateless_random,
    "StatelessRandomUniformIntV2": _stateless_random,
    "StatelessRandomUniformV2": _stateless_random,
    "StatelessTruncatedNormalV2": _stateless_random,
    "Xlog1py": _xlog1py,
}
"""The form of each op. It is used only for a node that 1.15 would refuse."""
