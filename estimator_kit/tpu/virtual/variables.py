"""Gives the virtual TPU's replicas their own variables, as a TPU does.

At every launch each replica starts from the host's values. The host sees no change until the end,
when it receives replica 0's values and the others' are lost. A table of which all replicas
change the same rows is the exception: the host's own is updated.
"""

import dataclasses
from collections.abc import Collection, Sequence

import tensorflow as tf

from estimator_kit.contract import op_types
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.program import TpuProgram


@dataclasses.dataclass(frozen=True)
class Variable:
    """One of the host's resource variables, as a program uses it."""

    node: nd.Node
    """The host's VarHandleOp."""
    tensor: str
    """The handle as the program was given it."""
    entry: str
    """The node of the program through which every use of it goes."""

    def handle(self, replica: int) -> str:
        """Returns the name of the handle of a replica's own copy."""
        return f"{self.entry}/own_{replica}"


@dataclasses.dataclass(frozen=True)
class DivergenceCheck:
    """After a launch, `flags` says for each of the variables whether the replicas differ."""

    launch: str
    flags: str
    names: list[str]


def route_through_entries(program: TpuProgram, host: nd.Nodes) -> list[Variable]:
    """Makes each variable enter the program through one Identity, which a replica can repoint."""
    variables: dict[str, Variable] = {}
    entries: dict[str, str] = {}
    for tensor in program.host_tensors():
        source = _origin(host, tensor)
        if source is not None and source.op == "VarHandleOp":
            entry = f"{program.metadata.name}/_variables/{source.name}"
            entries[tensor] = variables.setdefault(entry, Variable(source, tensor, entry)).entry
    for node in program.nodes.values():
        node.input[:] = [entries.get(reference, reference) for reference in node.input]
    for variable in variables.values():
        inputs = [variable.tensor, nd.after(program.metadata.name)]
        nd.add(program.nodes, "Identity", variable.entry, inputs, T=tf.resource)
    return list(variables.values())


def read_before_launch(program: TpuProgram, host: nd.Nodes) -> set[str]:
    """Returns the variables whose value, rather than handle, the program is given."""
    sources = filter(None, (_origin(host, tensor) for tensor in program.host_tensors()))
    handles = (_origin(host, read.input[0]) for read in sources if read.op == "ReadVariableOp")
    return {handle.name for handle in handles if handle is not None}


def _origin(host: nd.Nodes, tensor: str) -> nd.Node | None:
    """Returns the host's node that makes a tensor, looking past those that only pass it on."""
    source = host.get(nd.producer(tensor))
    while source is not None and source.op in op_types.INWARD_RELAYS:
        source = host.get(nd.producer(source.input[0]))
    return source


def add_copies(out: nd.Nodes, variable: Variable, replicas: int, start: str) -> list[str]:
    """Adds the replicas' variables, and returns the nodes that fill them after `start`."""
    dtype = nd.dtype(variable.node, "dtype")
    inputs = [variable.tensor, nd.after(start)]
    value = nd.add(out, "ReadVariableOp", f"{variable.entry}/at_launch", inputs, dtype=dtype)
    fills = []
    for handle in map(variable.handle, range(replicas)):
        _add_handle(out, handle, handle, dtype, variable.node.attr["shape"], [nd.after(start)])
        fills.append(
            nd.add(out, "AssignVariableOp", f"{handle}/fill", [handle, value], dtype=dtype)
        )
    return fills


def add_write_back(out: nd.Nodes, variable: Variable, finished: str) -> str:
    """Adds the node that stores replica 0's value in the host's variable after `finished`."""
    dtype, scope = nd.dtype(variable.node, "dtype"), variable.entry
    inputs = [variable.handle(0), nd.after(finished)]
    value = nd.add(out, "ReadVariableOp", f"{scope}/at_end", inputs, dtype=dtype)
    return nd.add(out, "AssignVariableOp", f"{scope}/store", [variable.tensor, value], dtype=dtype)


def add_divergence_check(
    out: nd.Nodes, owned: Collection[Variable], replicas: int, finished: str
) -> DivergenceCheck:
    """Compares the replicas' copies after `finished`, and leaves the answer in a variable."""
    scope = f"{finished}/diverged"
    flags = [_differs(out, variable, replicas, finished) for variable in owned]
    stacked = nd.add(out, "Pack", f"{scope}/flags", flags, T=tf.bool, N=len(flags))
    shape = tf.TensorShape([len(flags)])
    # Two handles to one variable: a launch may sit in a host loop, where nothing can be fetched.
    inner = _add_handle(out, f"{scope}/inner", scope, tf.bool, shape, [nd.after(finished)])
    outer = _add_handle(out, f"{scope}/outer", scope, tf.bool, shape, [])
    return DivergenceCheck(
        launch=nd.add(out, "AssignVariableOp", f"{scope}/save", [inner, stacked], dtype=tf.bool),
        flags=nd.add(out, "ReadVariableOp", f"{scope}/read", [outer], dtype=tf.bool),
        names=[variable.node.name for variable in owned],
    )


def _differs(out: nd.Nodes, variable: Variable, replicas: int, finished: str) -> str:
    """Adds a scalar that says whether any replica's copy differs from replica 0's."""
    scope, dtype = f"{variable.entry}/compare", nd.dtype(variable.node, "dtype")
    flat = nd.add_constant(out, f"{scope}/flat", [-1], beside=finished)
    axis = nd.add_constant(out, f"{scope}/axis", 0, beside=finished)
    copies = []
    for replica in range(replicas):
        inputs = [variable.handle(replica), nd.after(finished)]
        copies.append(nd.add(out, "ReadVariableOp", f"{scope}/{replica}", inputs, dtype=dtype))
    first, *others = copies
    differs = nd.add_constant(out, f"{scope}/none", False, beside=finished)
    for other in others:
        unequal = nd.add(out, "NotEqual", f"{other}/unequal", [first, other], T=dtype)
        differs = nd.add(out, "LogicalOr", f"{other}/so_far", [differs, unequal])
    differs = nd.add(out, "Reshape", f"{scope}/elements", [differs, flat], T=tf.bool)
    return nd.add(out, "Any", f"{scope}/any", [differs, axis])


def _add_handle(
    out: nd.Nodes,
    name: str,
    shared_name: str,
    dtype: tf.DType,
    shape: object,
    inputs: Sequence[str],
) -> str:
    # The prefix is for the resource manager, which refuses names that start with an underscore.
    attrs = {"dtype": dtype, "shape": shape, "shared_name": f"virtual/{shared_name}"}
    return nd.add(out, "VarHandleOp", name, inputs, **attrs)
