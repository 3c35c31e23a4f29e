"""A graph's functions, and how their nodes name each other's outputs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.tpu import nodes as nd


class Library:
    """The FunctionDefs of a graph by name, with a cache of which ops and calls each one holds."""

    def __init__(self, library: Any) -> None:
        self.functions = {function.signature.name: function for function in library.function}
        self._contents: dict[str, tuple[set[str], list[str]]] = {}

    def used_by(self, nodes: Iterable[nd.Node]) -> list[Any]:
        """Returns the functions that the nodes call, at any depth."""
        found = dict.fromkeys(name for node in nodes for name in self._called_by(node))
        pending = list(found)
        while pending:
            new = [name for name in self._content(pending.pop())[1] if name not in found]
            found |= dict.fromkeys(new)
            pending += new
        return [self.functions[name] for name in found]

    def calls(self, node: nd.Node, is_sought: Callable[[str], bool]) -> bool:
        """Returns whether any function that the node calls, at any depth, has a sought op type."""
        names = (function.signature.name for function in self.used_by([node]))
        return any(is_sought(op) for name in names for op in self._content(name)[0])

    def port(self, node: nd.Node, group: str, index: int) -> int:
        """Returns the port of the output that a function calls `group:index`.

        Functions number an op's outputs within named groups, and graphs straight through.
        """
        return [name for name, _ in self._outputs(node)].index(f"{group}:{index}")

    def output_name(self, node: nd.Node, port: int) -> str:
        """Returns the `group:index` by which a function knows one of a node's outputs."""
        return self._outputs(node)[port][0]

    def output_dtypes(self, node: nd.Node) -> list[tf.DType]:
        """Returns the type of each of a node's outputs."""
        return [tf.as_dtype(dtype) for _, dtype in self._outputs(node, with_dtypes=True)]

    def _outputs(self, node: nd.Node, with_dtypes: bool = False) -> list[tuple[str, Any]]:
        """Lists each output's `group:index` and type. The types are complete only if asked for."""
        function = self.functions.get(node.op)
        signature = function.signature if function else graphs.op_def(node.op)
        outputs = []
        for result in signature.output_arg:
            dtype = result.type
            if with_dtypes and result.type_attr:
                default = next(x for x in signature.attr if x.name == result.type_attr)
                dtype = nd.attr(node, result.type_attr).type or default.default_value.type
            if result.type_list_attr:
                dtypes = list(nd.attr(node, result.type_list_attr).list.type)
            elif result.number_attr:
                dtypes = [dtype] * node.attr[result.number_attr].i
            else:
                dtypes = [dtype]
            outputs += [(f"{result.name}:{index}", each) for index, each in enumerate(dtypes)]
        return outputs

    def _content(self, name: str) -> tuple[set[str], list[str]]:
        """Returns a function's kinds of op, and the functions that it calls."""
        if name not in self._contents:
            body = self.functions[name].node_def
            called = dict.fromkeys(each for node in body for each in self._called_by(node))
            self._contents[name] = {node.op for node in body}, list(called)
        return self._contents[name]

    def _called_by(self, node: nd.Node) -> Iterator[str]:
        names = [node.op, *(function.name for function in function_attrs(node))]
        return (name for name in names if name in self.functions)

    def define(
        self,
        name: str,
        nodes: nd.Nodes,
        arguments: Mapping[str, tf.DType],
        outputs: Iterable[tuple[str, tf.DType]],
        effects: Iterable[str] = (),
    ) -> Any:
        """Returns a function of these nodes, which know its arguments by the given names."""
        function = tf.compat.v1.GraphDef().library.function.add()
        signature = function.signature
        signature.name, signature.is_stateful = name, True
        parameters = {each: f"argument_{index}" for index, each in enumerate(arguments)}
        for each, dtype in arguments.items():
            signature.input_arg.add(name=parameters[each], type=dtype.as_datatype_enum)

        def within(reference: str) -> str:
            if nd.is_control(reference) or reference in parameters:
                return parameters.get(reference, reference)
            source = nodes[nd.producer(reference)]
            return f"{source.name}:{self.output_name(source, nd.port(reference))}"

        for node in nodes.values():
            function.node_def.append(node)
            inputs = (x for x in node.input if not nd.is_control(x) or x[1:] in nodes)
            function.node_def[-1].input[:] = list(map(within, inputs))
        for index, (tensor, dtype) in enumerate(outputs):
            signature.output_arg.add(name=f"output_{index}", type=dtype.as_datatype_enum)
            function.ret[f"output_{index}"] = within(tensor)
        for index, each in enumerate(effects):
            signature.control_output.append(f"effect_{index}")
            function.control_ret[f"effect_{index}"] = each
        return function

    def add(self, function: Any) -> None:
        """Adds a FunctionDef, in place of any other of that name."""
        self.functions[function.signature.name] = function
        self._contents.pop(function.signature.name, None)

    def forget_contents(self) -> None:
        """Clears the cache. Call it after changing a function's nodes."""
        self._contents.clear()


def function_attrs(node: nd.Node) -> Iterator[Any]:
    """Yields each mention of a function in a node's attributes, such as a loop's body."""
    for value in node.attr.values():
        if value.HasField("func"):
            yield value.func
        yield from value.list.func
