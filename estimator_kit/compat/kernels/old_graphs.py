"""Lets a stored graph load although it names a kernel that is gone."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.boosted_trees import kernel_table, store
from estimator_kit.compat.kernels import beam_search, crosses, images, stored_nodes
from estimator_kit.compat.kernels.stored_nodes import Replacement
from estimator_kit.compat.legacy.old_servers.splicing import Body
from estimator_kit.compat.patches import Patch, Scope

_REASON = "Replaces the kernels of `tf.contrib` and of boosted trees in an old export or graph"
_IMPORT = Patch("python.framework.importer:_import_graph_def_internal", Scope.INSTALL, _REASON)
_FUNCTIONS = Patch(
    "python.saved_model.function_deserialization:load_function_def_library", Scope.INSTALL, _REASON
)


def _spec(dtype: Any, rank: int | None) -> tf.TensorSpec:
    return tf.TensorSpec(None if rank is None else [None] * rank, dtype)


def _gather_tree(attr: Any) -> Replacement:
    ids = attr["T"].type
    return beam_search.gather_tree, [_spec(ids, 3), _spec(ids, 3), _spec("int32", 1), _spec(ids, 0)]


def _transform(attr: Any) -> Replacement:
    interpolation = attr["interpolation"].s
    function = functools.partial(images.image_projective_transform, interpolation=interpolation)
    return function, [_spec(attr["dtype"].type, 4), _spec("float32", 2)]


def _hsv(attr: Any) -> Replacement:
    return images.adjust_hsv_in_yiq, [_spec("float32", None), *[_spec("float32", 0)] * 3]


def _resampler(attr: Any) -> Replacement:
    dtype = attr["T"].type
    return images.resampler, [_spec(dtype, 4), _spec(dtype, None)]


def _cross(attr: Any) -> Replacement:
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


def _tree_kernel(op_type: str, attr: Any) -> Replacement:
    """Reads the types from the op's signature, which today's TensorFlow still has."""
    signature = graphs.op_def(op_type)
    settings = {}
    for each in signature.attr:
        value = attr.get(each.name, each.default_value)
        settings[each.name] = value.b if each.type == "bool" else value.i
    specs: list[Any] = []
    for each in signature.input_arg:
        spec = _spec(each.type, None)
        specs.append([spec] * settings[each.number_attr] if each.number_attr else spec)

    def kernel(*inputs: Any) -> Any:
        names = [each.name for each in signature.input_arg]
        grouped = zip(names, tf.nest.pack_sequence_as(specs, inputs), strict=True)
        return kernel_table.build(op_type, settings | dict(grouped))

    return kernel, tf.nest.flatten(specs)


_GONE: dict[str, Callable[[Any], Replacement]] = {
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
    _FUNCTIONS.wrap(_load_functions)


def _load_functions(load: Callable[..., Any], library: Any, *args: Any, **kwargs: Any) -> Any:
    """Renews the functions of a SavedModel together, as `tf.saved_model.load` lists them first."""
    if _names_a_gone_op(library):
        library = _renewed(tf.compat.v1.GraphDef(library=library)).library
    return load(library, *args, **kwargs)


def _renewed(graph_def: Any) -> Any:
    """Returns the graph with a call of a function in place of each such kernel."""
    if not isinstance(graph_def, tf.compat.v1.GraphDef):
        return graph_def
    if not (any(map(_is_gone, graph_def.node)) or _names_a_gone_op(graph_def.library)):
        return graph_def
    graph_def = copy.deepcopy(graph_def)
    needed = {}
    for body in map(Body, [graph_def, *graph_def.library.function]):
        for node in filter(_is_gone, body.nodes):
            if not body.is_function:
                needed.update(_replace(node))
            elif graphs.op_def(node.op):  # A function names outputs by the op's signature.
                before = body.references(node)
                needed.update(_replace(node))
                body.rename(before, body.references(node))
        body.reconnect()
    for function in graph_def.library.function:
        needed.pop(function.signature.name, None)
    graph_def.library.function.extend(needed.values())
    return graph_def


def _names_a_gone_op(library: Any) -> bool:
    return any(_is_gone(node) for function in library.function for node in function.node_def)


def _is_gone(node: Any) -> bool:
    return node.op in _GONE or node.op in kernel_table.KERNELS or node.op in kernel_table.HANDLES


def _replace(node: Any) -> dict[str, Any]:
    """Changes the node's op, and returns the functions that it now needs, by name."""
    plain = tf.compat.v1.NodeDef(op=node.op)
    for name in [name for name in node.attr if name[0] != "_"]:
        plain.attr[name].CopyFrom(node.attr[name])
        del node.attr[name]
    op = _stand_in(plain.SerializeToString(deterministic=True))
    node.op = op.type
    for name, value in op.node_def.attr.items():
        if name[0] != "_":
            node.attr[name].CopyFrom(value)
    return {each.signature.name: each for each in op.graph.as_graph_def().library.function}


@functools.cache  # That also keeps the graph alive, which owns the kernels' Python functions.
def _stand_in(serialized_node: bytes) -> tf.Operation:
    """Returns one op, in a graph of its own, that has the node's inputs and outputs."""
    node = tf.compat.v1.NodeDef.FromString(serialized_node)
    with tf.Graph().as_default() as graph:
        if node.op in kernel_table.HANDLES:
            return store.handle(node.attr["container"].s, node.attr["shared_name"].s, None).op
        kernel, specs = _GONE.get(node.op, functools.partial(_tree_kernel, node.op))(node.attr)

        def call(*inputs: Any) -> list[Any]:
            return [x for x in tf.nest.flatten(kernel(*inputs)) if isinstance(x, tf.Tensor)]

        call.__name__ = node.op
        traced = tf.function(call, autograph=False)
        traced(*(tf.compat.v1.placeholder(x.dtype, x.shape) for x in specs))
    return next(op for op in graph.get_operations() if op.type.endswith("PartitionedCall"))
