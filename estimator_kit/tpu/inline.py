"""Flattens the functions in a TPU program, so that later steps see control flow v1 only.

Under control flow v2 the training step is the body function of a `While` node, and may hold
`If`, `Case` and call nodes in turn. Each becomes the Switch and Merge nodes that mean the same.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract.op_types import belongs_to_tpu
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.library import Library
from estimator_kit.tpu.program import CLUSTER_ATTR

_SCALAR = tf.TensorShape([]).as_proto()
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def flatten(graph_def: Any) -> nd.Nodes:
    """Returns the graph's nodes with every function that involves the TPU inlined."""
    library = Library(graph_def.library)

    def is_wanted(node: nd.Node) -> bool:
        # A jit-compiled function may hold ops that only XLA can run, so it stays whole if it can.
        in_program = CLUSTER_ATTR in node.attr and not nd.attr(node, "_XlaMustCompile").b
        return in_program or library.calls(node, belongs_to_tpu)

    return _flatten(graph_def.node, library, is_wanted)


def flatten_whole_program(graph_def: Any) -> nd.Nodes:
    """Inlines every function within the TPU program.

    The result is for analysis, and not to be run.
    """
    return _flatten(graph_def.node, Library(graph_def.library), lambda x: CLUSTER_ATTR in x.attr)


def flatten_around_feeds(graph_def: Any) -> nd.Nodes:
    """Inlines the functions that hold an infeed, an outfeed or a TPU embedding op.

    That opens the training loop and the host's, and leaves the functions within the step.
    """
    library = Library(graph_def.library)
    return _flatten(graph_def.node, library, lambda node: library.calls(node, _is_feed))


def flatten_calls(nodes: nd.Nodes, library: Library, names: Collection[str]) -> nd.Nodes:
    """Inlines the loops, branches and calls that have these names."""
    return _flatten(nodes.values(), library, lambda node: node.name in names)


def flatten_around(
    nodes: nd.Nodes, library: Library, is_sought: Callable[[nd.Node], bool]
) -> nd.Nodes:
    """Inlines each loop, branch and call that holds a node for which `is_sought` is true."""

    def holds_one(caller: nd.Node) -> bool:
        return any(is_sought(x) for each in library.used_by([caller]) for x in each.node_def)

    return _flatten(nodes.values(), library, holds_one)


def _is_feed(op: str) -> bool:
    return op.startswith(("Infeed", "Outfeed")) or "TPUEmbedding" in op


def _flatten(
    nodes: Iterable[nd.Node], library: Library, is_wanted: Callable[[nd.Node], bool]
) -> nd.Nodes:
    """Expands each wanted caller, and then the wanted callers that came out of it."""
    pending = list(nodes)
    flat: nd.Nodes = {}
    moved: dict[str, str] = {}
    while pending:
        node = pending.pop()
        lower = _lowering(node, library)
        if lower is None or not is_wanted(node):
            flat[node.name] = node
            continue
        expansion = _Expansion(node, library)
        moved |= expansion.finish(lower(expansion))
        pending.extend(expansion.nodes.values())
    for node in flat.values():
        node.input[:] = [moved.get(reference, reference) for reference in node.input]
    return flat


class _Outcome(NamedTuple):
    """The results of an inlined function, and a node that runs once all of it has."""

    outputs: list[str]
    dtypes: list[tf.DType]
    done: str


class _Expansion:
    """Collects the nodes that replace one caller."""

    def __init__(self, caller: nd.Node, library: Library) -> None:
        self.caller = caller
        self.library = library
        self.nodes: nd.Nodes = {}

    def name(self, part: str) -> str:
        return f"{self.caller.name}/_{part}"

    def add(self, op: str, part: str, inputs: Sequence[str], **attrs: Any) -> str:
        """Adds a node under the caller's name, and returns the new node's name."""
        return nd.add(self.nodes, op, self.name(part), inputs, **attrs)

    def function(self, attr: str) -> Any:
        """Returns the FunctionDef that an attribute of the caller names."""
        return self.library.functions[self.caller.attr[attr].func.name]

    def inline(self, function: Any, part: str, arguments: Sequence[str], start: str) -> _Outcome:
        """Copies a function's body, to run only once `start` has, and only if it did."""
        scope = self.name(part)
        signature = function.signature
        body = {node.name: node for node in function.node_def}

        def resolve(reference: str) -> str:
            if nd.is_control(reference):
                return f"^{scope}/{reference[1:]}"
            name, *place = reference.split(":")
            index = 0  # An argument has no group and no number.
            if place:
                index = self.library.port(body[name], place[0], int(place[1]))
            return nd.output(f"{scope}/{name}", index)

        for parameter, argument in zip(signature.input_arg, arguments, strict=True):
            inputs = [argument, nd.after(start)]
            self.add("Identity", f"{part}/{parameter.name}", inputs, T=tf.as_dtype(parameter.type))
        for original in body.values():
            node = nd.copy(original, f"{scope}/{original.name}")
            self.nodes[node.name] = node
            node.input[:] = [resolve(each) for each in original.input] or [nd.after(start)]
            for key in ("frame_name", CLUSTER_ATTR):  # These must be unique to each call.
                if key in node.attr:
                    node.attr[key].s = f"{scope}/".encode() + node.attr[key].s
        outputs = [resolve(function.ret[result.name]) for result in signature.output_arg]
        effects = [resolve(f"^{name}") for name in function.control_ret.values()]
        done = self.add("NoOp", f"{part}_done", _after_all([start, *outputs, *effects]))
        return _Outcome(outputs, [tf.as_dtype(each.type) for each in signature.output_arg], done)

    def finish(self, outcome: _Outcome) -> dict[str, str]:
        """Completes the nodes, and maps the caller's outputs to the tensors that replace them.

        The caller's name stays, for fetches and control inputs.
        """
        done = nd.after(outcome.done)
        outputs = [
            self.add("Identity", f"output_{index}", [tensor, done], T=dtype)
            for index, (tensor, dtype) in enumerate(
                zip(outcome.outputs, outcome.dtypes, strict=True)
            )
        ]
        for name, shape in zip(outputs, _shapes(self.caller), strict=False):
            self.nodes[name].attr[nd.SHAPES_ATTR].list.shape.append(shape)
        if outputs:
            nd.add(self.nodes, "IdentityN", self.caller.name, outputs, T=outcome.dtypes)
        else:
            nd.add(self.nodes, "NoOp", self.caller.name, [done])
        for node in self.nodes.values():
            node.device = node.device or self.caller.device
            if CLUSTER_ATTR in self.caller.attr:
                node.attr[CLUSTER_ATTR].CopyFrom(self.caller.attr[CLUSTER_ATTR])
        return {nd.output(self.caller.name, index): name for index, name in enumerate(outputs)}


def _shapes(node: nd.Node) -> Sequence[Any]:
    return nd.attr(node, nd.SHAPES_ATTR).list.shape


def _after_all(references: Sequence[str]) -> list[str]:
    return [nd.after(reference) for reference in references]


def _lowering(node: nd.Node, library: Library) -> Callable[[_Expansion], _Outcome] | None:
    """Returns the function that expands this node, or None if the node calls nothing."""
    if node.op in _CALLS or node.op in library.functions:
        return _lower_call
    lowerings = {"While": _lower_while, "If": _lower_if, "Case": _lower_case}
    return lowerings.get(node.op.removeprefix("Stateless"))


def _lower_call(expansion: _Expansion) -> _Outcome:
    call = expansion.caller
    function = expansion.library.functions.get(call.op) or expansion.function("f")
    start = expansion.add("NoOp", "start", _after_all(call.input))
    return expansion.inline(function, "call", nd.data_inputs(call), start)


def _lower_while(expansion: _Expansion) -> _Outcome:
    """Builds a v1 loop. A value that the body only passes through enters as a constant."""
    loop, add = expansion.caller, expansion.add
    body, dtypes = expansion.function("body"), nd.dtypes(loop, "T")
    initial, shapes = nd.data_inputs(loop), _shapes(loop)
    changing = [index for index in range(len(initial)) if not _is_passed_through(body, index)]

    values = [
        add(
            "Enter",
            f"enter_{index}",
            [tensor, *nd.control_inputs(loop)],
            T=dtypes[index],
            frame_name=expansion.name("frame"),
            is_constant=index not in changing,
            parallel_iterations=1,
        )
        for index, tensor in enumerate(initial)
    ]
    for index in changing:
        inputs = [values[index], expansion.name(f"next_{index}")]
        values[index] = add("Merge", f"merge_{index}", inputs, T=dtypes[index], N=2)
        if index < len(shapes):
            stated = expansion.nodes[values[index]].attr[nd.SHAPES_ATTR].list.shape
            stated.extend([shapes[index], _SCALAR])
    test = expansion.inline(expansion.function("cond"), "cond", values, values[changing[0]])
    go_on = add("LoopCond", "go_on", [test.outputs[0], nd.after(test.done)])

    final = list(initial)
    for index in changing:
        switch = add("Switch", f"switch_{index}", [values[index], go_on], T=dtypes[index])
        final[index] = add("Exit", f"exit_{index}", [switch], T=dtypes[index])
        values[index] = add("Identity", f"value_{index}", [f"{switch}:1"], T=dtypes[index])
    step = expansion.inline(body, "body", values, values[changing[0]])
    for index in changing:
        inputs = [step.outputs[index], nd.after(step.done)]
        add("NextIteration", f"next_{index}", inputs, T=dtypes[index])
    return _Outcome(final, dtypes, add("NoOp", "done", _after_all([final[i] for i in changing])))


def _is_passed_through(body: Any, index: int) -> bool:
    """Returns whether a loop's body gives back its argument at `index` unchanged."""
    plain_identities = {
        f"{node.name}:output:0": node.input[0]
        for node in body.node_def
        if node.op == "Identity" and len(node.input) == 1
    }
    tensor = body.ret[body.signature.output_arg[index].name]
    while tensor in plain_identities:
        tensor = plain_identities[tensor]
    return tensor == body.signature.input_arg[index].name


def _lower_if(expansion: _Expansion) -> _Outcome:
    node = expansion.caller
    inputs = [node.input[0], *nd.control_inputs(node)]
    test = expansion.add("Cast", "test", inputs, SrcT=nd.dtype(node, "Tcond"), DstT=tf.bool)
    otherwise, then = expansion.function("else_branch"), expansion.function("then_branch")
    return _lower_branches(expansion, [(otherwise, test, 0), (then, test, 1)])


def _lower_case(expansion: _Expansion) -> _Outcome:
    node, add = expansion.caller, expansion.add
    index = add("Identity", "index", [node.input[0], *nd.control_inputs(node)], T=tf.int32)
    *numbered, default = (
        expansion.library.functions[branch.name] for branch in node.attr["branches"].list.func
    )
    matched = nd.add_constant(expansion.nodes, expansion.name("unmatched"), False, beside=index)
    branches = []
    for number, function in enumerate(numbered):
        label = nd.add_constant(expansion.nodes, expansion.name(f"case_{number}"), number, index)
        test = add("Equal", f"is_{number}", [index, label], T=tf.int32)
        matched = add("LogicalOr", f"matched_{number}", [matched, test])
        branches.append((function, test, 1))
    return _lower_branches(expansion, [*branches, (default, matched, 0)])


def _lower_branches(expansion: _Expansion, branches: Sequence[tuple[Any, str, int]]) -> _Outcome:
    """Builds a Switch for each branch and argument, and a Merge for each result.

    Each branch is a function, a predicate, and the value of it that takes the branch.
    """
    add = expansion.add
    arguments = list(
        zip(nd.data_inputs(expansion.caller)[1:], nd.dtypes(expansion.caller, "Tin"), strict=True)
    )
    dtypes = [*nd.dtypes(expansion.caller, "Tout"), tf.bool]
    results: list[list[str]] = []
    for number, (function, test, side) in enumerate(branches):
        *values, taken = (
            nd.output(add("Switch", f"switch_{number}_{index}", [tensor, test], T=dtype), side)
            for index, (tensor, dtype) in enumerate([*arguments, (test, tf.bool)])
        )
        start = add("Identity", f"taken_{number}", [taken], T=tf.bool)
        branch = expansion.inline(function, f"branch_{number}", values, start)
        # `start` rides along as one more result, to say that a branch without results is done.
        tensors = [*branch.outputs, start]
        done = nd.after(branch.done)
        results.append(
            [
                add("Identity", f"result_{number}_{index}", [tensor, done], T=dtypes[index])
                for index, tensor in enumerate(tensors)
            ]
        )
    *outputs, done = (
        add("Merge", f"merge_{index}", choices, T=dtypes[index], N=len(choices))
        for index, choices in enumerate(zip(*results, strict=True))
    )
    return _Outcome(outputs, dtypes[:-1], done)
