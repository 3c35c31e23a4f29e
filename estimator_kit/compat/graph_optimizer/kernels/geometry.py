"""Describes a 2-D convolution, which its op and the ops of its two gradients all share."""

import dataclasses
import math

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns

FORWARD, TO_IMAGES, TO_FILTER = "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"
TYPES = (FORWARD, TO_IMAGES, TO_FILTER)

Size = int | None


@dataclasses.dataclass(frozen=True)
class Axis:
    """The height or the width of a convolution. An unknown size is None."""

    image: Size
    output: Size
    taps: int
    stride: int
    dilation: int
    padding: tuple[int, int] | None

    @property
    def reach(self) -> int:
        """The number of pixels from the filter's first tap to its last."""
        return (self.taps - 1) * self.dilation + 1

    def tap(self, output: int, pixel: int) -> int | None:
        """Returns the filter's tap that links a position of the output to one of the image."""
        assert self.padding is not None
        index, rest = divmod(pixel + self.padding[0] - output * self.stride, self.dilation)
        return index if rest == 0 and 0 <= index < self.taps else None


@dataclasses.dataclass(frozen=True)
class Convolution:
    """A convolution of float32 images with their channels last."""

    batch: Size
    height: Axis
    width: Axis
    channels: int
    filters: int

    @property
    def products_per_image(self) -> int:
        """The multiplications for one image. An unknown side counts as 32."""
        axes = self.height, self.width
        return self.channels * self.filters * math.prod(x.taps * (x.output or 32) for x in axes)

    @property
    def is_dilated(self) -> bool:
        """Whether the filter has gaps."""
        return max(self.height.dilation, self.width.dilation) > 1


def convolution_of(op: tf.Operation) -> Convolution | None:
    """Returns the convolution that an op belongs to, or None for one of another kind."""
    if op.outputs[0].dtype != tf.float32 or op.get_attr("data_format") != b"NHWC":
        return None
    images, filters, outputs = (shape.with_rank(4).as_list() for shape in _shapes(op))
    if None in filters or 0 in filters or images[3] != filters[2]:  # Unequal ones mean groups.
        return None

    def axis(index: int) -> Axis:
        stride, dilation = op.get_attr("strides")[index], op.get_attr("dilations")[index]
        bare = Axis(images[index], outputs[index], filters[index - 1], stride, dilation, None)
        return dataclasses.replace(bare, padding=_padding(op, index, bare))

    return Convolution(images[0] or outputs[0], axis(1), axis(2), filters[2], filters[3])


def _shapes(op: tf.Operation) -> list[tf.TensorShape]:
    """Returns the shapes of the images, the filter and the outputs."""
    if op.type == FORWARD:
        return [op.inputs[0].shape, op.inputs[1].shape, op.outputs[0].shape]
    shapes = [each.shape for each in op.inputs]
    sought = 0 if op.type == TO_IMAGES else 1
    shapes[sought] = op.outputs[0].shape
    sizes = patterns.origin(op.inputs[sought])
    if sizes.op.type in ("Shape", "ShapeN"):
        shapes[sought] = shapes[sought].merge_with(sizes.op.inputs[sizes.value_index].shape)
    return shapes


def _padding(op: tf.Operation, index: int, axis: Axis) -> tuple[int, int] | None:
    """Returns the zeros before and after the image, if the shapes tell."""
    kind = op.get_attr("padding")
    if kind == b"VALID":
        return 0, 0
    if kind == b"EXPLICIT":
        before, after = op.get_attr("explicit_paddings")[2 * index : 2 * index + 2]
        return before, after
    if axis.image is None and axis.stride > 1:
        return None
    total = max(axis.reach - ((axis.image or 1) - 1) % axis.stride - 1, 0)
    return total // 2, total - total // 2
