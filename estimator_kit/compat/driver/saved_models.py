"""What editing and assembling a SavedModel needs, and TensorFlow does not make public."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.ops import handle_data_util
from tensorflow.python.saved_model import loader_impl
from tensorflow.python.trackable import resource

from estimator_kit.compat.patches import Patch, Scope

_SAVER = Patch(
    "python.training.saver:Saver.build",
    Scope.DRIVER,
    "Off while a reusable export is traced, or each call of it would save",
)
_WARM_START = Patch(
    "python.training.checkpoint_utils:_init_from_checkpoint",
    Scope.DRIVER,
    "Off while a reusable export is traced, or each call of it would restore old weights",
)


def tag_sets(path: str) -> list[set[str]]:
    """Returns the tags of each of an export's meta graphs, without loading it."""
    return [set(x.meta_info_def.tags) for x in loader_impl.parse_saved_model(path).meta_graphs]


def output_names(path: str, tags: set[str]) -> list[str]:
    """Returns the names of the dense outputs in an export's meta graph, without loading it."""
    graphs = loader_impl.parse_saved_model(path).meta_graphs
    definitions = [
        definition
        for graph in graphs
        if set(graph.meta_info_def.tags) == tags
        for name, definition in graph.signature_def.items()
        if not name.startswith("__saved_model")
    ]
    return [output.name for each in definitions for output in each.outputs.values() if output.name]


def signatures(path: str) -> Iterator[tuple[str, Any]]:
    """Yields an export's signatures by name, without loading it. Raises OSError on damage."""
    graphs = loader_impl.parse_saved_model(path).meta_graphs
    for graph in graphs:
        tags = f" (tags {', '.join(graph.meta_info_def.tags)})" if len(graphs) > 1 else ""
        for name in sorted(x for x in graph.signature_def if not x.startswith("__saved_model")):
            yield name + tags, graph.signature_def[name]


def without_checks(content: bytes | None) -> bytes:
    """Returns a `saved_model.pb` without Assert and CheckNumerics, which LiteRT and ONNX lack."""
    saved = saved_model_pb2.SavedModel.FromString(content)
    graph = saved.meta_graphs[0].graph_def
    nodes = list(graph.node)
    for function in graph.library.function:
        nodes += function.node_def
    for node in nodes:
        if node.op == "CheckNumerics":
            node.op = "Identity"  # Its output has the same name, which a function's nodes use.
            del node.attr["message"]
        elif node.op == "Assert":
            node.op = "NoOp"
            node.ClearField("input")
            node.ClearField("attr")
    return saved.SerializeToString()


def with_signatures_renamed(content: bytes | None, renames: Mapping[str, str]) -> bytes:
    """Renames signatures, as Estimator puts a colon in those of an alternative receiver."""
    saved = saved_model_pb2.SavedModel.FromString(content)
    signatures = saved.meta_graphs[0].signature_def
    for old, new in renames.items():
        if old in signatures:
            signatures[new].CopyFrom(signatures[old])
            del signatures[old]
    return saved.SerializeToString()


def copied_into_function(
    ops: Sequence[tf.Operation], replaced: Mapping[str, tf.Tensor]
) -> dict[str, tf.Tensor]:
    """Copies ops, inputs first, into the function that is being traced. Returns tensors by name.

    Variables and tables are captured instead. `import_graph_def` would lose their shapes.
    """
    graph, tensors = tf.compat.v1.get_default_graph(), dict(replaced)
    copies: dict[str, tf.Operation] = {}
    for op in ops:
        if op.outputs and op.outputs[0].name in tensors:
            continue
        if not op.inputs and [x.dtype for x in op.outputs] == [tf.resource]:
            tensors[op.outputs[0].name] = graph.capture(op.outputs[0])
            continue
        attributes = {k: x for k, x in op.node_def.attr.items() if k != "_class"}
        for name in _functions_of(op.node_def):
            graph._add_function_recursive(op.graph._get_function(name))
        controls = [copies[x.name] for x in op.control_inputs if x.name in copies]
        with graph.control_dependencies(controls):
            inputs = [tensors[each.name] for each in op.inputs]
            copies[op.name] = graph.create_op(op.type, inputs, attrs=attributes)
        for original, copy in zip(op.outputs, copies[op.name].outputs, strict=True):
            copy.set_shape(original.shape)
            handle_data_util.copy_handle_data(original, copy)
            tensors[original.name] = copy
    return tensors


def has_variable_in_nested_loop(op: tf.Operation) -> bool:
    """Tells whether nested loops read a variable, whose gradient is zero once it is loaded."""

    def depth(node: Any) -> int:
        bodies = (op.graph._get_function(name).cached_definition for name in _functions_of(node))
        is_loop = node.op == "While" and tf.resource.as_datatype_enum in node.attr["T"].list.type
        inner = max((depth(each) for body in bodies for each in body.node_def), default=0)
        return inner + 1 if is_loop else inner

    return depth(op.node_def) > 1


def _functions_of(node: Any) -> list[str]:
    return [
        x.name for value in node.attr.values() for x in (value.func, *value.list.func) if x.name
    ]


@contextlib.contextmanager
def without_checkpoint_ops() -> Iterator[None]:
    """Makes savers and warm starts add no ops within the block."""
    with _SAVER.replaced(lambda *_: None), _WARM_START.replaced(lambda *_: None):
        yield


@contextlib.contextmanager
def resources_made() -> Iterator[list[Any]]:
    """Collects lookup tables and the like, which `tf.saved_model.save` must be handed."""
    tracker = resource.ResourceTracker()
    with resource.resource_tracker_scope(tracker):
        yield tracker.resources
