"""Lets a stored graph load although it names a kernel that is gone."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat.kernels import beam_search, crosses, images, stored_nodes
from estimator_kit.compat.patches import Patch, Scope

_IMPORT = Patch(
    "python.framework.importer:_import_graph_def_internal",
    Scope.INSTALL,
    "Replaces `tf.contrib`'s kernels in an old export or graph with ordinary ops",
)

_Replacement = tuple[Callable[..., Any], list[tf.TensorSpec]]
"""A function of a node's inputs, and their types and ranks."""


def _spec(dtype: Any, rank: int | None) -> tf.TensorSpec:
    return tf.TensorSpec(None if rank is None else [None] * rank, dtype)


def _gather_tree(attr: Any) -> _Replacement:
    ids = attr["T"].type
    return beam_search.gather_tree, [_spec(ids, 3), _spec(ids, 3), _spec("int32", 1), _spec(ids, 0)]


def _transform(attr: Any) -> _Replacement:
    interpolation = attr["interpolation"].s
    function = functools.partial(images.image_projective_transform, interpolation=interpolation)
    return function, [_spec(attr["dtype"].type, 4), _spec("float32", 2)]


def _hsv(attr: Any) -> _Replacement:
    return images.adjust_hsv_in_yiq, [_spec("float32", None), *[_spec("float32", 0)] * 3]


def _resampler(attr: Any) -> _Replacement:
    dtype = attr["T"].type
    return images.resampler, [_spec(dtype, 4), _spec(dtype, None)]


def _cross(attr: Any) -> _Replacement:
    count = attr["N"].i
    settings = [attr["hashed_output"].b, attr["num_buckets"].i]
    kernel: Callable[..., Any] = crosses.sparse_feature_cross
    if "hash_key" in attr:
        settings.append(attr["hash_key"].i)
        kernel = crosses.sparse_feature_cross_v2
    settings += [tf.as_dtype(attr[name].type) for name in ("out_type", "internal_type")]

    def cross(*inputs: Any) -> Any:
        groups = [list(inputs[count * each : count * (each + 1)]) for each in range(3)]
        return kernel(*groups, list(inputs[3 * count :]), *settings)

    return cross, [
        *[_spec("int64", 2)] * count,
        *(_spec(dtype, 1) for dtype in attr["sparse_types"].list.type),
        *[_spec("int64", 1)] * count,
        *(_spec(dtype, 2) for dtype in attr["dense_types"].list.type),
    ]


_GONE = {
    "AdjustHsvInYiq": _hsv,
    "GatherTree": _gather_tree,
    "ImageProjectiveTransform": _transform,
    "Resampler": _resampler,
    "SparseFeatureCross": _cross,
    "SparseFeatureCrossV2": _cross,
    **stored_nodes.REPLACEMENTS,
}


def replace_missing_kernels() -> None:
    """Patches the import of graphs, for good, to replace the ops whose kernels are gone."""
    _IMPORT.wrap(lambda load, graph_def, *args, **more: load(_renewed(graph_def), *args, **more))


def _renewed(graph_def: Any) -> Any:
    """Returns the graph with a call of a function in place of each such kernel."""
    if not isinstance(graph_def, tf.compat.v1.GraphDef) or not _nodes_to_replace(graph_def):
        return graph_def
    graph_def = copy.deepcopy(graph_def)
    for node in _nodes_to_replace(graph_def):
        kernel, specs = _GONE[node.op](node.attr)
        with tf.Graph().as_default() as scratch:
            traced = tf.function(lambda *inputs, kernel=kernel: kernel(*inputs), autograph=False)
            outputs = traced(*(tf.compat.v1.placeholder(x.dtype, x.shape) for x in specs))
        call = tf.nest.flatten(outputs)[0].op.node_def
        graph_def.library.MergeFrom(scratch.as_graph_def().library)
        node.op = call.op
        for name in [name for name in node.attr if name[0] != "_"]:
            del node.attr[name]
        for name in ("f", "Tin", "Tout"):
            node.attr[name].CopyFrom(call.attr[name])
    return graph_def


def _nodes_to_replace(graph_def: Any) -> list[Any]:
    return [node for node in graph_def.node if node.op in _GONE]
