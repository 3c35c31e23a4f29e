"""Turns one replica's program into a graph that runs all of them."""

import logging
import re
from collections.abc import Collection

from estimator_kit.contract import op_types
from estimator_kit.tpu import control_flow, partitions, races, sharing
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.embeddings.rewrite import SEND, Embeddings
from estimator_kit.tpu.host import feeds
from estimator_kit.tpu.host.layout import CoreLayout
from estimator_kit.tpu.program import TpuProgram
from estimator_kit.tpu.virtual import collectives, variables

_logger = logging.getLogger(__name__)

COPY_SUFFIX = re.compile(r"/_replica_(\d+)")

_SEED_STRIDE = 0x9E3779B97F4A7C15  # Odd and large, so that replicas' seeds never meet other ops'.


class Replication:
    """Writes a program's replicas into the host's nodes, and connects the two."""

    def __init__(
        self, program: TpuProgram, host: nd.Nodes, layout: CoreLayout, embeddings: Embeddings
    ) -> None:
        self._program, self._embeddings = program, embeddings
        self._host, self._layout = host, layout
        self._cores = layout.cores_of_replicas(program.metadata)
        self._replicas = range(program.replicas)

        everything = host | program.nodes
        self._groups = {
            name: collectives.groups_of(node, everything, program.replicas)
            for name, node in program.nodes.items()
            if node.op in op_types.COLLECTIVES
        }
        collectives.require_agreement(program)
        self._variables = variables.route_through_entries(program, host)
        self._replicated_inputs = {
            tensor: nd.data_inputs(host[tensor])
            for tensor in program.host_tensors()
            if tensor in host and host[tensor].op == "TPUReplicatedInput"
        }
        self._writers = sharing.find_writers(program.nodes, [v.entry for v in self._variables])
        scalars = {x.entry for x in self._variables if not x.node.attr["shape"].shape.dim}
        contested = {
            entry: writers
            for entry, writers in self._writers.items()
            if entry in scalars or len(writers) > 1
        }
        races.read_first(program.nodes, contested)
        self._per_replica = self._find_per_replica_nodes()
        self._own_frames = self._find_own_frames()

    def apply(self, trainable: Collection[str]) -> variables.DivergenceCheck | None:
        """Adds the replicas to the host's nodes.

        Returns a check on the trainable variables, or None if the replicas cannot differ in any.
        """
        host, program = self._host, self._program
        host_nodes = list(host.values())
        for node in program.nodes.values():
            self._add(node)

        written = [each for each in self._variables if self._writers[each.entry]]
        self._warn_of_stale_reads({each.node.name for each in written} & set(trainable))
        written = [each for each in written if not self._is_updated_in_place(each)]
        self._add_launch(written)
        finished = nd.add(
            host,
            "NoOp",
            f"{program.metadata.name}/_finished",
            [each for result in program.results for each in self._for_all(f"^{result}")],
        )
        last = [finished, *(variables.add_write_back(host, each, finished) for each in written)]
        check = None
        weights = [
            each
            for each in written
            if each.entry in self._per_replica and each.node.name in trainable
        ]
        if weights and program.replicas > 1:
            check = variables.add_divergence_check(host, weights, program.replicas, finished)
            last.append(check.launch)
        done = nd.add(host, "NoOp", f"{program.metadata.name}/_done", map(nd.after, last))
        for node in host_nodes:
            self._connect(node, done)
        return check

    def _is_updated_in_place(self, variable: variables.Variable) -> bool:
        """Returns whether the program may write to the host's own variable.

        It may if all replicas change the same few rows, where a copy would cost the most.
        """
        writers = (self._program.nodes[name].op for name in self._writers[variable.entry])
        is_shared = variable.entry not in self._per_replica
        return is_shared and all(op.startswith("ResourceScatter") for op in writers)

    def _warn_of_stale_reads(self, trained: set[str]) -> None:
        """Warns if a loop trains a variable whose value it takes only once, before it starts."""
        stale = trained & variables.read_before_launch(self._program, self._host)
        if stale and any(node.op == "LoopCond" for node in self._program.nodes.values()):
            _logger.warning(
                "The TPU loop trains %s, but uses a value of it that is read once before the "
                "loop. A caching_device does this. Leave it out, or set iterations_per_loop=1.",
                min(stale),
            )

    def _find_per_replica_nodes(self) -> set[str]:
        nodes = self._program.nodes
        agreeing = {
            name for name, node in nodes.items() if node.op in (collectives.AGREEMENT, SEND)
        }
        agreeing |= {
            name
            for name, groups in self._groups.items()
            if collectives.is_same_everywhere(nodes[name], groups)
        }
        differing = {
            name
            for name, node in nodes.items()
            if node.op in op_types.REPLICA_DEPENDENT
            or any(tensor in self._replicated_inputs for tensor in node.input)
        }
        return sharing.per_replica_nodes(nodes, self._writers, differing, agreeing)

    def _find_own_frames(self) -> set[bytes]:
        """Returns the loops that may run a different number of times on each replica."""
        conditions = control_flow.loop_conditions(self._program.nodes)
        return {frame for frame, condition in conditions.items() if condition in self._per_replica}

    def _for_replica(self, reference: str, replica: int) -> str:
        """Returns what an input of the original program means in one replica."""
        if reference in self._replicated_inputs:
            choices = self._replicated_inputs[reference]
            return choices[replica % len(choices)]  # A packed input is one tensor for all.
        if replica and nd.producer(reference) in self._per_replica:
            name, colon, index = reference.partition(":")
            return f"{name}/_replica_{replica}{colon}{index}"
        return reference

    def _for_all(self, reference: str) -> list[str]:
        return [self._for_replica(reference, replica) for replica in self._replicas]

    def _add(self, node: nd.Node) -> None:
        """Adds a node of the program: once for all replicas, or once for each."""
        if node.op == collectives.AGREEMENT:
            collectives.add_agreement(self._host, node.name, self._for_all(node.input[0]))
        elif node.op in op_types.COLLECTIVES:
            self._add_collective(node)
        elif node.op == SEND:
            sent = [[self._for_replica(x, r) for x in nd.data_inputs(node)] for r in self._replicas]
            self._embeddings.add_update(self._host, node.name, sent, self._controls_on_all(node))
        elif node.name in self._per_replica:
            for replica in self._replicas:
                self._add_copy(node, replica)
        else:
            shared = self._host[node.name] = _runnable(node, node.name)
            nd.set_inputs(shared, [*nd.data_inputs(node), *self._controls_on_all(node)])

    def _controls_on_all(self, node: nd.Node) -> list[str]:
        return [each for control in nd.control_inputs(node) for each in self._for_all(control)]

    def _add_collective(self, node: nd.Node) -> None:
        values = self._for_all(node.input[0])
        received = collectives.exchange(self._host, node, self._groups[node.name], values)
        controls = self._controls_on_all(node)
        # A result that the replicas share has one name, and so is added once.
        by_name = dict(zip(self._for_all(node.name), received, strict=True))
        for name, tensor in by_name.items():
            nd.add(self._host, "Identity", name, [tensor, *controls], T=nd.dtype(node))

    def _add_copy(self, node: nd.Node, replica: int) -> None:
        """Adds one replica's copy of a node, with its own inputs, feeds, loops and seeds."""
        name = self._for_replica(node.name, replica)
        if node.op == "XlaReplicaId":
            nd.add_constant(self._host, name, replica)
        else:
            self._host[name] = _runnable(node, name)
        copy = self._host[name]
        # An op on a shared variable stays on that variable's device, whatever is set here.
        copy.device = self._layout.device_of(self._cores[replica][0])
        copy.input[:] = [self._for_replica(reference, replica) for reference in node.input]
        if node.op in feeds.ON_CORE:
            feeds.assign_core(copy, self._cores[replica][partitions.logical_core(node)])
        elif node.op == "Enter" and node.attr["frame_name"].s in self._own_frames:
            copy.attr["frame_name"].s += f"/_replica_{replica}".encode()
        elif replica and (nd.attr(node, "seed").i or nd.attr(node, "seed2").i):
            copy.attr["seed2"].i = (nd.attr(node, "seed2").i + replica * _SEED_STRIDE) % 2**63

    def _add_launch(self, written: Collection[variables.Variable]) -> None:
        """Holds the program back until its inputs exist and each replica has its variables."""
        host, metadata = self._host, self._program.metadata
        inputs = [each for tensor in self._program.host_tensors() for each in self._for_all(tensor)]
        start = nd.add(
            host, "NoOp", f"{metadata.name}/_start", map(nd.after, [*metadata.input, *inputs])
        )
        ready = [start]
        for variable in written:
            copies = len(self._replicas) if variable.entry in self._per_replica else 1
            ready += variables.add_copies(host, variable, copies, start)
            for replica in range(copies):
                host[self._for_replica(variable.entry, replica)].input[0] = variable.handle(replica)
        nd.add(host, "NoOp", metadata.name, map(nd.after, ready))

    def _connect(self, node: nd.Node, done: str) -> None:
        """Makes a host node that uses the program wait for all of it, as for a single op."""
        results = self._program.results
        if node.op == "TPUReplicatedOutput" and nd.producer(node.input[0]) in results:
            inputs = [*self._for_all(node.input[0]), nd.after(done)]
            nd.add(
                self._host, "IdentityN", node.name, inputs, T=[nd.dtype(node)] * len(self._replicas)
            )
        elif any(nd.producer(control) in results for control in nd.control_inputs(node)):
            nd.set_inputs(node, [*node.input, nd.after(done)])


def _runnable(node: nd.Node, name: str) -> nd.Node:
    """Copies a node without the marks that would send it to a TPU's compiler."""
    copy = nd.copy(node, name)
    copy.device = ""
    for key in [key for key in copy.attr if key.startswith(("_tpu", "_xla", "_XlaSharding"))]:
        del copy.attr[key]
    if copy.op == "Enter":
        copy.attr["parallel_iterations"].i = 1  # XLA finishes an iteration before the next.
    return copy
