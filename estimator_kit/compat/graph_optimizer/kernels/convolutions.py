"""Gives each 2-D convolution, and each of its gradients, the kernel that suits its shape.

oneDNN is up to ten times as fast as Eigen on most shapes. For a few it has no kernel but its
reference code, which is hundreds of times slower. `python -m benchmarks.kernels` times them all.
"""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.kernels import geometry, onednn
from estimator_kit.compat.graph_optimizer.sizes import Sizes

_LEAST_PRODUCTS = 500_000
"""With fewer in a batch, the call of a oneDNN kernel takes longer than Eigen's work."""
_WIDEST_FILTER = 13
_AttrValue = tf.compat.v1.AttrValue


def rewrite(copy: GraphCopy) -> int:
    """Replaces each convolution, with a bias that follows it, and each gradient."""
    ops = copy.ops(*geometry.TYPES)
    if not (ops and onednn.is_available()):
        return 0
    batch, count = Sizes(copy.step).batch, 0
    for op in ops:
        convolution = geometry.convolution_of(op)
        if convolution is None:
            continue
        products = convolution.products_per_image * (convolution.batch or batch or 32)
        # oneDNN compiles for each length of a sequence, and is no faster along one.
        is_varying_row = convolution.height.image == 1 and convolution.width.image is None
        is_large = products >= _LEAST_PRODUCTS and not is_varying_row
        chain = _with_bias(copy, op) if op.type == geometry.FORWARD else [op]
        with copy.replacing(*chain):
            if op.type == geometry.FORWARD:
                result = _forward(chain, convolution, is_large)
            else:
                result = _gradient(op, convolution, is_large)
            copy.replace_ops(chain, [result.op])
            copy.replace(chain[-1].outputs[0], result)
        count += 1
    return count


def _with_bias(copy: GraphCopy, op: tf.Operation) -> list[tf.Operation]:
    """Returns the convolution, and a bias after it that oneDNN can add in the same pass.

    oneDNN could apply a ReLU too, but would turn NaN into 0 and so hide that a run has diverged.
    """
    users = copy.consumers(op.outputs[0])
    if len(users) != 1 or copy.is_wanted(op.outputs[0]) or op._control_outputs:
        return [op]
    is_bias = users[0].type == "BiasAdd" and users[0].get_attr("data_format") == b"NHWC"
    return [op, *users] if is_bias else [op]


def _forward(
    chain: list[tf.Operation], convolution: geometry.Convolution, is_large: bool
) -> tf.Tensor:
    """Builds the convolution. For a batch of one, TensorFlow would have oneDNN's reference run."""
    images = chain[0].inputs[0]
    if not is_large or convolution.batch == 1:
        return _forward_on_eigen(chain, images)
    if convolution.batch is not None:
        return _forward_on_onednn(chain, images)
    few, many = tf.raw_ops.Switch(data=images, pred=tf.shape(images)[0] > 1)
    results = [_forward_on_eigen(chain, few), _forward_on_onednn(chain, many)]
    return tf.raw_ops.Merge(inputs=results).output


def _forward_on_eigen(chain: list[tf.Operation], images: tf.Tensor) -> tf.Tensor:
    """Builds a `Conv`, which unlike a `Conv2D` stays with Eigen when oneDNN is switched on."""
    attrs = patterns.attributes(chain[0])
    kept = {name: attrs[name] for name in ("strides", "padding", "explicit_paddings", "dilations")}
    (result,) = patterns.build("Conv", [images, chain[0].inputs[1]], kept)
    for op in chain[1:]:
        (result,) = patterns.build(op.type, [result, *op.inputs[1:]], patterns.attributes(op))
    return result


def _forward_on_onednn(chain: list[tf.Operation], images: tf.Tensor) -> tf.Tensor:
    attrs, weights = patterns.attributes(chain[0]), chain[0].inputs[1]
    if len(chain) == 1:
        return onednn.build("_MklNativeConv2D", [images, weights], attrs)[0]
    attrs |= {
        "fused_ops": _AttrValue(list={"s": [op.type.encode() for op in chain[1:]]}),
        "TArgs": _AttrValue(list={"type": [tf.float32.as_datatype_enum]}),
        "num_args": _AttrValue(i=1),
        "num_host_args": _AttrValue(i=0),
    }
    inputs = [images, weights, chain[1].inputs[1]]
    return onednn.build("_MklNativeFusedConv2D", inputs, attrs)[0]


def _gradient(op: tf.Operation, convolution: geometry.Convolution, is_large: bool) -> tf.Tensor:
    attrs = patterns.attributes(op)
    if op.type == geometry.TO_FILTER:
        if convolution.is_dilated:  # Eigen has no kernel for that, and oneDNN no quick one.
            return _filter_gradient_from_patches(op, convolution)
        if is_large and (result := _filter_gradient_on_onednn(op, convolution)) is not None:
            return result
    else:
        fills_a_block = convolution.channels >= 8  # oneDNN works on eight channels at a time.
        suits = convolution.is_dilated or (is_large and fills_a_block)
        if suits and op.get_attr("padding") != b"EXPLICIT":
            return onednn.build("_MklNativeConv2DBackpropInput", op.inputs, attrs)[0]
    return patterns.build(op.type, op.inputs, attrs | _explicit_padding(convolution))[0]


def _filter_gradient_on_onednn(
    op: tf.Operation, convolution: geometry.Convolution
) -> tf.Tensor | None:
    """Builds it if oneDNN has a quick kernel, for which the filter must fit within the image."""
    height, width = convolution.height, convolution.width
    (images, sizes, gradient), attrs = op.inputs, patterns.attributes(op)
    if width.taps > _WIDEST_FILTER:
        return None
    fits = all(each.taps <= (each.image or 1) for each in (height, width))
    if op.get_attr("padding") == b"EXPLICIT" or not fits:
        if height.padding is None or width.padding is None:
            return None
        images = tf.pad(images, [(0, 0), height.padding, width.padding, (0, 0)])
        attrs |= {"padding": _AttrValue(s=b"VALID"), "explicit_paddings": _AttrValue(list={})}
    return onednn.build("_MklNativeConv2DBackpropFilter", [images, sizes, gradient], attrs)[0]


def _explicit_padding(convolution: geometry.Convolution) -> dict[str, Any]:
    """Returns the padding spelled out, with which a gradient stays with Eigen in any process."""
    height, width = convolution.height.padding, convolution.width.padding
    if height is None or width is None:
        return {}
    zeros = _AttrValue(list={"i": [0, 0, *height, *width, 0, 0]})
    return {"padding": _AttrValue(s=b"EXPLICIT"), "explicit_paddings": zeros}


def _filter_gradient_from_patches(op: tf.Operation, convolution: geometry.Convolution) -> tf.Tensor:
    """Builds the filter's gradient as a product of the image's patches with the output's."""
    images, sizes, gradient = op.inputs
    height, width, padding = convolution.height, convolution.width, op.get_attr("padding")
    if padding == b"EXPLICIT":
        images, padding = tf.pad(images, [(0, 0), height.padding, width.padding, (0, 0)]), "VALID"
    patches = tf.image.extract_patches(
        images,
        [1, height.taps, width.taps, 1],
        op.get_attr("strides"),
        op.get_attr("dilations"),
        padding,
    )
    patches = tf.reshape(patches, [-1, height.taps * width.taps * convolution.channels])
    gradient = tf.reshape(gradient, [-1, convolution.filters])
    return tf.reshape(tf.matmul(patches, gradient, transpose_a=True), sizes)
