"""Rewrites a stored graph, in place, to the ops and attributes that TensorFlow 1.15 has."""

import contextlib
import dataclasses
import functools
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import control_flow_pb2
from tensorflow.python.framework import meta_graph

from estimator_kit.compat import graphs
from estimator_kit.compat.legacy.old_servers import old_batch_norm, old_forms, op_table
from estimator_kit.compat.legacy.old_servers.splicing import Body, NoOldForm

_HINTS = frozenset({
    "allow_missing_files", "buffer_size_min", "debug_name", "grad_a", "grad_b", "grad_x", "grad_y",
    "is_files", "metadata", "replicate_on_split", "sparse_gradient",
    "use_spmd_for_xla_partitioning", "validate_shape",
})  # fmt: skip
"""Attributes that label, check or tune an op. No result depends on them."""

_OTHER_SHAPES = frozenset({"FusedBatchNormGradV3"})
"""Ops for which 1.15 infers other shapes, so that it would refuse the stored ones."""

_CONTEXTS = {
    "cond_context": control_flow_pb2.CondContextDef,
    "while_context": control_flow_pb2.WhileContextDef,
}


@dataclasses.dataclass(frozen=True)
class Obstacle:
    """A node that 1.15 cannot run, and that has no old form."""

    what: str
    """The op, with the attribute if the op itself is old enough."""
    node: str
    function: str | None


def rewrite(proto: Any) -> list[Obstacle]:
    """Rewrites a `GraphDef` or a `MetaGraphDef`, and returns the nodes that stay too new.

    Every tensor keeps its name, but for those of `old_forms.SEED_SCRAMBLER`.
    """
    is_meta_graph = isinstance(proto, tf.compat.v1.MetaGraphDef)
    graph_def = proto.graph_def if is_meta_graph else proto
    top, *functions = map(Body, [graph_def, *graph_def.library.function])
    obstacles = [x for body in (top, *functions) for x in _rewrite_body(body)]
    if is_meta_graph and any(body.added for body in (top, *functions)):
        op_list = meta_graph.stripped_op_list_for_graph(graph_def)
        proto.meta_info_def.stripped_op_list.CopyFrom(op_list)
        _update_contexts(proto, top)
    return obstacles


def clear_new_fields(proto: Any) -> None:
    """Clears the fields that came after 1.15, at which its parser for text would stop."""
    if isinstance(proto, tf.compat.v1.MetaGraphDef):
        proto.meta_info_def.ClearField("function_aliases")
        proto.meta_info_def.ClearField("stripped_op_list")  # It names all of today's types.
        proto = proto.graph_def
    proto.ClearField("debug_info")
    nodes = list(proto.node)
    for function in proto.library.function:
        nodes += function.node_def
        function.ClearField("resource_arg_unique_id")
        function.signature.ClearField("is_distributed_communication")
        for argument in (*function.signature.input_arg, *function.signature.output_arg):
            argument.ClearField("handle_data")
            argument.ClearField("experimental_full_type")
    if proto.library.registered_gradients:
        proto.library.ClearField("registered_gradients")
    for node in nodes:
        node.ClearField("experimental_type")


def _rewrite_body(body: Body) -> list[Obstacle]:
    too_new = {}
    for node in list(body.nodes):
        if node.op in _OTHER_SHAPES:
            node.attr.pop("_output_shapes", None)
        if not (_fit_attributes(node) or old_batch_norm.exceeds_the_kernel(node)):
            continue
        nodes = [node]
        if node.op in old_forms.FORMS:
            # TensorFlow raises the other two if an old op refuses one of the node's types.
            with contextlib.suppress(NoOldForm, TypeError, ValueError):
                nodes = body.replace(node, old_forms.FORMS[node.op])
        too_new.update({x.name: what for x in nodes if (what := _fit_attributes(x))})
    body.reconnect()
    _remove_unused_scramblers(body, too_new)
    function = body.proto.signature.name if body.is_function else None
    return [Obstacle(what, name, function) for name, what in too_new.items()]


def _fit_attributes(node: Any) -> str | None:
    """Strips the attributes that 1.15 lacks and can do without. Names what it cannot run."""
    op, attrs = node.op, node.attr
    known = op_table.attributes(op)
    if known is None:
        # Any other is a function, or comes from a library that the server may have too.
        return str(op) if hasattr(tf.raw_ops, op) or op.startswith("Xla") else None
    defaults, problem = _defaults(op), None
    for name in list(attrs):
        if name.startswith("_"):
            continue
        if name in known:
            allowed = None if "_tpu_replicate" in attrs else known[name].values
            fits = not allowed or allowed.issuperset(_values(attrs[name]))
        else:
            fits = name in _HINTS or (name in defaults and attrs[name] == defaults[name])
            if fits:
                del attrs[name]
        if not fits:
            problem = f"{op} with {name}={_as_text(attrs[name])}"
    for name, default in defaults.items():
        if name in known and not known[name].has_default and name not in attrs:
            attrs[name].CopyFrom(default)
    return problem


@functools.cache
def _defaults(op: str) -> dict[str, Any]:
    """Returns today's defaults of the op's attributes."""
    signature = graphs.op_def(op)
    attrs = signature.attr if signature else []
    return {attr.name: attr.default_value for attr in attrs if attr.HasField("default_value")}


def _values(value: Any) -> list[Any]:
    """Returns the types or words in an attribute's value."""
    kind = value.WhichOneof("value")
    if kind in ("type", "s"):
        return [getattr(value, kind)]
    return [*value.list.type, *value.list.s]


def _as_text(value: Any) -> str:
    if value.HasField("type"):
        return str(tf.as_dtype(value.type).name)
    text = " ".join(str(value).split())
    return text if value.HasField("list") else text.partition(": ")[2]


def _remove_unused_scramblers(body: Body, too_new: dict[str, str]) -> None:
    unused = {name for name, what in too_new.items() if what == old_forms.SEED_SCRAMBLER}
    if not unused:
        return
    references = [name for node in body.nodes for name in node.input]
    references += body.proto.ret.values() if body.is_function else []
    unused -= {name.lstrip("^").partition(":")[0] for name in references}
    for index in reversed(range(len(body.nodes))):
        name = body.nodes[index].name
        if name in unused:
            del body.nodes[index], body.by_name[name], too_new[name]


def _update_contexts(meta_graph_def: Any, body: Body) -> None:
    """Tells version 1's loops and branches which tensors they hold now, as gradients need that."""

    def update(context: Any) -> None:
        tensors = context.values_def.values
        outside = context.values_def.external_values
        owners = dict.fromkeys(name.partition(":")[0] for name in tensors if name not in outside)
        kept = [name for name in tensors if name.partition(":")[0] in body.by_name]
        tensors[:] = kept + [name for owner in owners for name in body.added.get(owner, [])]
        for nested in context.nested_contexts:
            update(getattr(nested, nested.WhichOneof("ctxt")))

    for key, message in _CONTEXTS.items():
        if key in meta_graph_def.collection_def:
            stored = meta_graph_def.collection_def[key].bytes_list.value
            for index, context in enumerate([message.FromString(each) for each in stored]):
                update(context)
                stored[index] = context.SerializeToString()
