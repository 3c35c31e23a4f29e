"""Computes the convolutions of a training step from the images' Fourier transforms.

There a convolution is one product for each frequency, whatever the filter's size: about a ninth of
the multiplications for 5x5, and a quarter for 3x3. Images are small, so the transforms are products
with constant matrices too. A spectrum has the axes frequency, part (real or imaginary), channel and
example, and only half of the vertical frequencies, as the others mirror them.

Rounding is then relative to an image's largest values, so an exact zero becomes a tiny number. That
does no harm before a batch norm. A ReLU would tell the two apart, so any other forward convolution
stays. So would Adam, so what is mere rounding in a gradient is set to zero.
"""

import numpy as np
import numpy.typing as npt
import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.kernels import geometry, onednn
from estimator_kit.compat.graph_optimizer.sizes import Sizes

# In the time of one multiplication of a direct convolution.
_PER_TRANSFORMED_VALUE, _PER_FILTER_VALUE, _PER_OP = 25, 25, 5e6
_LARGEST_SHARE = 0.75
_MOST_VALUES = 1 << 23
"""Of a spectrum. This bounds the memory, which the allocator would also not keep for reuse."""
_ROUNDING = 2.0**-20
"""The share of a value that the transforms' rounding can reach."""

_Matrix = npt.NDArray[np.float64]


def rewrite(copy: GraphCopy) -> int:
    """Replaces each convolution and gradient for which that is estimated to be quicker."""
    if not (copy.ops(geometry.TO_FILTER) and onednn.is_available()):
        return 0
    sizes, count = Sizes(copy.step), 0
    for op in copy.ops(*geometry.TYPES):
        convolution = geometry.convolution_of(op)
        if convolution is None or not _has_plain_axes(convolution):
            continue
        images = op.inputs[0 if op.type == geometry.FORWARD else 2]
        batch = convolution.batch or (sizes.batch if sizes.is_steady(images) else None)
        spectra = _Spectra(convolution)
        if batch and spectra.pays(batch) and (_is_gradient(op) or _is_normalized(copy, op)):
            with copy.replacing(op):
                copy.replace(op.outputs[0], spectra.result_of(op))
            count += 1
    return count


def _has_plain_axes(convolution: geometry.Convolution) -> bool:
    axes = convolution.height, convolution.width
    return all(x.image and x.output and x.padding and x.stride == 1 for x in axes)


def _is_gradient(op: tf.Operation) -> bool:
    """Returns whether it is one, unlike the op of the same type in a transposed convolution."""
    if op.type != geometry.TO_IMAGES:
        return op.type == geometry.TO_FILTER
    shapes = patterns.match(patterns.origin(op.inputs[0]), ("ShapeN", "images", "filter"))
    return bool(shapes and shapes["filter"] is op.inputs[1])


def _is_normalized(copy: GraphCopy, op: tf.Operation) -> bool:
    """Returns whether the values go only to a batch norm, which subtracts the batch's mean."""
    users = [x for x in copy.consumers(op.outputs[0]) if not x.type.startswith("Shape")]
    if [each.type for each in users] == ["BiasAdd"]:
        return _is_normalized(copy, users[0])
    norms = [x for x in users if x.type.startswith("FusedBatchNorm") and x.get_attr("is_training")]
    return bool(users) and norms == users and not copy.is_wanted(op.outputs[0])


class _Spectra:
    """Builds the three ops of one convolution. TensorFlow merges the spectra that they share."""

    def __init__(self, convolution: geometry.Convolution) -> None:
        self._convolution = convolution
        self._height, self._width = convolution.height, convolution.width
        # With these periods, a tap that wraps around meets only the padding's zeros.
        self._rows, self._columns = (
            (axis.image or 0) + max(axis.padding or ()) for axis in (self._height, self._width)
        )
        self._half = self._rows // 2 + 1
        self._frequencies = self._half * self._columns

    def pays(self, batch: int) -> bool:
        """Returns whether this is clearly quicker than the direct convolution."""
        channels, filters = self._convolution.channels, self._convolution.filters
        of_filter = 4 * self._frequencies * channels * filters
        of_images = 2 * self._frequencies * (channels + filters) * batch
        per_value = _PER_TRANSFORMED_VALUE + self._rows + self._columns
        cost = of_filter * (batch + _PER_FILTER_VALUE) + of_images * per_value + _PER_OP
        is_quicker = cost < _LARGEST_SHARE * batch * self._convolution.products_per_image
        return is_quicker and max(of_filter, of_images / 2) <= _MOST_VALUES

    def result_of(self, op: tf.Operation) -> tf.Tensor:
        """Builds the result of the convolution, or of one of its gradients."""
        images = tuple(axis.image or 0 for axis in (self._height, self._width))
        outputs = tuple(axis.output or 0 for axis in (self._height, self._width))
        if op.type == geometry.FORWARD:
            spectrum = self._spectrum(op.inputs[0], images, self._convolution.channels)
            return self._convolved(spectrum, op.inputs[1], self._taps(), outputs)
        gradient = self._spectrum(op.inputs[2], outputs, self._convolution.filters)
        if op.type == geometry.TO_IMAGES:
            weights = tf.transpose(op.inputs[1], [0, 1, 3, 2])
            result = self._convolved(gradient, weights, self._taps().conj(), images)
            squares = tf.matmul(_squares(op.inputs[2]), _squares(weights, (0, 1)))
            return self._without_rounding(result, squares[:, None, None], (1, 2))
        spectrum = self._spectrum(op.inputs[0], images, self._convolution.channels)
        squares = tf.matmul(_squares(op.inputs[0]), _squares(op.inputs[2]), transpose_a=True)
        return self._without_rounding(self._filter_gradient(spectrum, gradient), squares, (0, 1))

    def _without_rounding(
        self, result: tf.Tensor, squares: tf.Tensor, axes: tuple[int, int]
    ) -> tf.Tensor:
        """Zeroes what is within rounding of zero.

        That depends on the largest value along the transformed `axes`, and, as terms may cancel, on
        the factors' sizes. `squares` is the product of their sums of squares.
        """
        largest = tf.reduce_max(tf.abs(result), axes, keepdims=True)
        floor = _ROUNDING * (largest + 4 * tf.sqrt(squares / (self._rows * self._columns)))
        return result * tf.cast(tf.abs(result) > floor, tf.float32)

    def _spectrum(self, images: tf.Tensor, sides: tuple[int, ...], channels: int) -> tf.Tensor:
        height, width = sides
        values = tf.transpose(tf.reshape(images, [-1, height * width * channels]))
        values = _product(self._vertical(height), tf.reshape(values, [height, -1]))
        values = _product(self._horizontal(width), tf.reshape(values, [self._half, 2 * width, -1]))
        return tf.reshape(values, [self._frequencies, 2, channels, -1])

    def _convolved(
        self,
        spectrum: tf.Tensor,
        weights: tf.Tensor,
        taps: npt.NDArray[np.complex128],
        sides: tuple[int, ...],
    ) -> tf.Tensor:
        """Multiplies the spectrum by the filter's, and transforms the result back to images."""
        height, width = sides
        _, _, before, after = weights.shape.as_list()
        blocks = _product(_as_blocks(taps), tf.reshape(weights, [-1, before * after]))
        blocks = tf.reshape(blocks, [-1, 2, 2 * before, after])
        values = _product(blocks, self._side_by_side(spectrum, before), adj_x=True)
        values = tf.reshape(values, [self._half, 2 * self._columns, -1])
        values = tf.reshape(_product(self._horizontal(width).T, values), [2 * self._half, -1])
        values = _product(self._vertical(height).T * np.repeat(self._shares(), 2), values)
        values = tf.transpose(tf.reshape(values, [height * width * after, -1]))
        return tf.reshape(values, [-1, height, width, after])

    def _filter_gradient(self, spectrum: tf.Tensor, gradient: tf.Tensor) -> tf.Tensor:
        channels, filters = self._convolution.channels, self._convolution.filters
        blocks = _product(self._side_by_side(spectrum, channels), gradient, adj_y=True)
        to_taps = _as_blocks(self._taps()).T * np.repeat(self._shares(), 4 * self._columns)
        values = _product(to_taps, tf.reshape(blocks, [-1, channels * filters]))
        return tf.reshape(values, [self._height.taps, self._width.taps, channels, filters])

    def _side_by_side(self, spectrum: tf.Tensor, channels: int) -> tf.Tensor:
        """Returns both parts as one matrix for each frequency."""
        return tf.reshape(spectrum, [self._frequencies, 1, 2 * channels, -1])

    def _vertical(self, pixels: int) -> _Matrix:
        """Returns the matrix from a column of pixels to both parts of each frequency."""
        waves = _waves(self._rows, -np.arange(pixels))[: self._half]
        return np.stack([waves.real, waves.imag], 1).reshape(-1, pixels)

    def _horizontal(self, pixels: int) -> _Matrix:
        """Returns the matrix from both parts of a row to both parts of each frequency."""
        return _as_blocks(_waves(self._columns, -np.arange(pixels))).reshape(-1, 2 * pixels)

    def _taps(self) -> npt.NDArray[np.complex128]:
        """Returns the matrix from a filter's taps to its spectrum."""
        vertical, horizontal = (
            _waves(period, np.arange(axis.taps) * axis.dilation - (axis.padding or (0, 0))[0])
            for period, axis in ((self._rows, self._height), (self._columns, self._width))
        )
        return np.kron(vertical[: self._half], horizontal)

    def _shares(self) -> _Matrix:
        """Returns each vertical frequency's weight in the inverse, doubled for its mirror image."""
        is_its_own_mirror = 2 * np.arange(self._half) % self._rows == 0
        return np.where(is_its_own_mirror, 1, 2) / (self._rows * self._columns)


def _squares(values: tf.Tensor, axes: tuple[int, int] = (1, 2)) -> tf.Tensor:
    return tf.reduce_sum(tf.square(values), axes)


def _waves(period: int, positions: npt.NDArray[np.int_]) -> npt.NDArray[np.complex128]:
    """Returns each frequency's wave at these positions."""
    return np.exp(2j * np.pi * np.outer(np.arange(period), positions) / period)


def _as_blocks(matrix: npt.NDArray[np.complex128]) -> _Matrix:
    """Gives each row four real ones: from either part of a factor to either part of the product."""
    rows = np.stack([matrix.real, -matrix.imag, matrix.imag, matrix.real], 1)
    return rows.reshape(-1, matrix.shape[1])


def _product(left: tf.Tensor | _Matrix, right: tf.Tensor, **adjoints: bool) -> tf.Tensor:
    if isinstance(left, np.ndarray):
        left = tf.constant(left, tf.float32)
    plain = tf.raw_ops.BatchMatMulV2(x=left, y=right, **adjoints).op
    return onednn.build("_MklBatchMatMulV2", plain.inputs, patterns.attributes(plain))[0]
