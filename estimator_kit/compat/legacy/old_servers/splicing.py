"""Replaces a node of a stored graph with ops that are built in Python, and keeps its name."""

import inspect
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat import graphs


class NoOldForm(Exception):
    """The node uses something that the older ops cannot express."""


class Body:
    """The nodes of a `GraphDef` or of a `FunctionDef`, which name their inputs differently."""

    def __init__(self, proto: Any) -> None:
        self.proto = proto
        self.is_function = not isinstance(proto, tf.compat.v1.GraphDef)
        self.nodes = proto.node_def if self.is_function else proto.node
        self.by_name = {node.name: node for node in self.nodes}
        self.added: dict[str, list[str]] = {}
        """For each node that was replaced, the tensors that were added to serve it."""
        self._new_references: dict[str, str] = {}

    def references(self, node: Any) -> list[str]:
        """Returns the strings by which other nodes name each output of the node."""
        references = []
        for argument in graphs.op_def(node.op).output_arg:
            for index in range(len(_types_of(argument, node))):
                if self.is_function:
                    references.append(f"{node.name}:{argument.name}:{index}")
                else:
                    references.append(f"{node.name}:{len(references)}")
        return references

    def replace(self, node: Any, form: "Form") -> list[Any]:
        """Puts the form in the node's place, and returns its nodes. Raises NoOldForm."""
        with tf.Graph().as_default():
            original = Original(self, node, {})
            last = _one_op_for(form(original))
            # In a version 1 loop or branch, an op without inputs must wait for one that is inside.
            anchor = tf.identity(original.op.inputs[0]).op
        ops = [op for op in graphs.ops_behind([last]) if op not in original.placeholders]
        if not all(op.inputs for op in ops):
            ops.insert(0, anchor)

        copies = {op: op.node_def for op in ops}
        prefix = self._unused_prefix(node.name)
        names = {op.outputs[0].name: name for op, name in original.placeholders.items()}
        for op, copy in copies.items():
            copy.name = node.name if op is last else prefix + op.name
            names.update(zip((x.name for x in op.outputs), self.references(copy), strict=True))
        for op, copy in copies.items():
            inputs = [names[x.name] for x in op.inputs] or [f"^{copies[anchor].name}"]
            copy.input[:] = inputs + [name for name in node.input if name.startswith("^")]
            copy.device = node.device
            for name, value in node.attr.items():
                if name.startswith("_") and (op is last or name != "_output_shapes"):
                    copy.attr[name].CopyFrom(value)

        replacement = copies.pop(last)
        self.rename(self.references(node), self.references(replacement))
        self.added[node.name] = [x for copy in copies.values() for x in self.references(copy)]
        node.CopyFrom(replacement)
        for copy in copies.values():
            self.nodes.append(copy)
            self.by_name[copy.name] = self.nodes[-1]
        return [node, *(self.by_name[copy.name] for copy in copies.values())]

    def rename(self, before: list[str], after: list[str]) -> None:
        """Notes the new `references` of a node's outputs, for `reconnect`."""
        renamed = zip(before, after, strict=True)
        self._new_references.update((old, new) for old, new in renamed if old != new)

    def reconnect(self) -> None:
        """Has a function follow the replaced nodes, whose outputs may have other names now."""
        if not self._new_references:
            return
        for node in self.nodes:
            node.input[:] = [self._new_references.get(name, name) for name in node.input]
        for result, name in list(self.proto.ret.items()):
            self.proto.ret[result] = self._new_references.get(name, name)

    def _unused_prefix(self, name: str) -> str:
        prefix = f"{name}/old_form/"
        while prefix + "Identity" in self.by_name:
            prefix += "again/"
        return prefix


class Original:
    """A stored node, rebuilt on placeholders in the default graph, for a form to work from."""

    def __init__(self, body: Body, node: Any, placeholders: dict[tf.Operation, str]) -> None:
        self._body = body
        self.placeholders = placeholders
        """The stored tensor that each placeholder stands for."""
        self.inputs = self._inputs_of(node)
        """A tensor or a list of them, by the name of the op's argument."""
        attrs = {name: value for name, value in node.attr.items() if not name.startswith("_")}
        tensors = tf.nest.flatten(list(self.inputs.values()))
        self.op = tf.compat.v1.get_default_graph().create_op(node.op, tensors, attrs=attrs)

    def attr(self, name: str) -> Any:
        """Returns the value of an attribute."""
        return self.op.get_attr(name)

    def as_op(self, op_type: str, **changes: Any) -> Any:
        """Builds an op that takes this one's inputs and attributes by name, but for `changes`."""
        build = getattr(tf.raw_ops, op_type)
        given = {each.name: self.attr(each.name) for each in self.op.op_def.attr}
        given |= self.inputs | changes
        taken = inspect.signature(build).parameters
        return build(**{name: value for name, value in given.items() if name in taken})

    def constant(self, name: str) -> Any:
        """Returns the value of an input as an array. Raises NoOldForm if it is computed."""
        return tf.make_ndarray(self._source(name, "Const").attr["value"].tensor)

    def behind(self, name: str, op_type: str) -> "Original":
        """Returns the node that gives an input. Raises NoOldForm if it is of another type."""
        return Original(self._body, self._source(name, op_type), self.placeholders)

    def rank(self, name: str) -> int | None:
        """Returns the rank of an input, where the stored graph tells it."""
        reference = self.placeholders[self.inputs[name].op]
        source = self._body.by_name.get(reference.partition(":")[0])
        if source is None:
            return None
        if "_output_shapes" in source.attr and len(source.attr["_output_shapes"].list.shape) == 1:
            shape = source.attr["_output_shapes"].list.shape[0]
        elif source.op == "Placeholder" and "shape" in source.attr:
            shape = source.attr["shape"].shape
        else:
            return None
        return None if shape.unknown_rank else len(shape.dim)

    def _source(self, name: str, op_type: str) -> Any:
        reference = self.placeholders[self.inputs[name].op]
        source = self._body.by_name.get(reference.partition(":")[0])
        if source is None or source.op != op_type:
            raise NoOldForm
        return source

    def _inputs_of(self, node: Any) -> dict[str, Any]:
        references = iter(node.input)
        inputs = {}
        for argument in graphs.op_def(node.op).input_arg:
            tensors = [tf.compat.v1.placeholder(dtype) for dtype in _types_of(argument, node)]
            self.placeholders.update((tensor.op, next(references)) for tensor in tensors)
            is_list = argument.number_attr or argument.type_list_attr
            inputs[argument.name] = tensors if is_list else tensors[0]
        return inputs


Form = Callable[[Original], Any]
"""Builds a node's outputs from older ops, and returns them in their order, in any nesting."""


def _one_op_for(results: Any) -> tf.Operation:
    """Returns an op whose outputs are the results, so that it can take the node's name."""
    if isinstance(results, tf.Operation):
        return results
    tensors = tf.nest.flatten(results)
    op = tensors[0].op
    if [x.name for x in op.outputs] == [x.name for x in tensors] and op.type != "Placeholder":
        return op
    if len(tensors) == 1:
        return tf.raw_ops.Identity(input=tensors[0]).op
    return tf.raw_ops.IdentityN(input=tensors)[0].op


def attribute(node: Any, name: str) -> Any:
    """Returns the `AttrValue` of a stored node, which may have been left out as the default."""
    if name in node.attr:
        return node.attr[name]
    return next(x.default_value for x in graphs.op_def(node.op).attr if x.name == name)


def _types_of(argument: Any, node: Any) -> list[int]:
    """Returns the type of each tensor in one of the node's inputs or outputs."""
    if argument.type_list_attr:
        return list(attribute(node, argument.type_list_attr).list.type)
    dtype = attribute(node, argument.type_attr).type if argument.type_attr else argument.type
    return [dtype] * int(attribute(node, argument.number_attr).i if argument.number_attr else 1)
