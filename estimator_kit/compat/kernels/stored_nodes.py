"""Says how to call a kernel in place of a stored graph's node, given the node's attributes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat.kernels import (
    arrays,
    factorization,
    ffmpeg,
    images,
    neighbours,
    text,
)

Replacement = tuple[Callable[..., Any], list[tf.TensorSpec]]
"""A function of a node's inputs, and their types and ranks."""


def _replacing(
    kernel: Callable[..., Any], inputs: str, settings: Sequence[str] = ()
) -> Callable[[Any], Replacement]:
    """Returns what makes a `Replacement` from a node's attributes.

    `inputs` has `type:rank` for each input. The type may be an attribute's name, and the rank `?`.
    `settings` are the attributes that the kernel takes as keywords.
    """

    def replacement(attr: Any) -> Replacement:
        specs = []
        for each in inputs.split():
            dtype, rank = each.split(":")
            shape = None if rank == "?" else [None] * int(rank)
            specs.append(tf.TensorSpec(shape, _value(attr[dtype]) if dtype in attr else dtype))
        # An export leaves out the attributes that have their default values.
        given = {name: _value(attr[name]) for name in settings if name in attr}
        return functools.partial(kernel, **given), specs

    return replacement


def _value(attribute: Any) -> Any:
    kind = attribute.WhichOneof("value")
    return tf.as_dtype(attribute.type) if kind == "type" else getattr(attribute, kind)


_SLICES = "T:? Tindices:? int64:0"
REPLACEMENTS = {
    "BipartiteMatch": _replacing(images.bipartite_match, "float32:2 float32:?", ["top_k"]),
    "BucketizeWithInputBoundaries": _replacing(
        arrays.bucketize_with_input_boundaries, "T:? float32:?"
    ),
    "DecodeLibsvm": _replacing(
        text.decode_libsvm, "string:?", ["num_features", "dtype", "label_dtype"]
    ),
    "EncodeAudioV2": _replacing(ffmpeg.encode_audio_v2, "float32:2 string:0 int32:0 int32:0"),
    "HyperplaneLSHProbes": _replacing(
        neighbours.hyperplane_lsh_probes, "CoordinateType:2 int32:0 int32:0 int32:0"
    ),
    "ImageConnectedComponents": _replacing(images.image_connected_components, "dtype:3"),
    "MaskedMatmul": _replacing(
        factorization.masked_matmul, "float32:2 float32:2 int64:2 bool:0 bool:0"
    ),
    "PeriodicResample": _replacing(arrays.periodic_resample, "T:?", ["shape"]),
    "PeriodicResampleOpGrad": _replacing(
        arrays.periodic_resample_op_grad, "T:?", ["original_shape", "desired_shape"]
    ),
    "ReduceSliceMax": _replacing(arrays.reduce_slice_max, _SLICES),
    "ReduceSliceMin": _replacing(arrays.reduce_slice_min, _SLICES),
    "ReduceSliceProd": _replacing(arrays.reduce_slice_prod, _SLICES),
    "ReduceSliceSum": _replacing(arrays.reduce_slice_sum, _SLICES),
    "ResamplerGrad": _replacing(images.resampler_grad, "T:4 T:? T:?"),
    "SkipGramGenerateCandidates": _replacing(
        text.skip_gram_generate_candidates,
        "T:1 int32:0 int32:0 int32:0 int32:0 bool:0",
        ["seed", "seed2"],
    ),
    "WALSComputePartialLhsAndRhs": _replacing(
        factorization.wals_compute_partial_lhs_and_rhs,
        "float32:2 float32:1 float32:0 float32:1 int64:2 float32:1 float32:1 int64:0 bool:0",
    ),
}
