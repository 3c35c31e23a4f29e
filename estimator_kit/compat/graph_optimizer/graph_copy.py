"""Holds the copy of a graph that the rewrites work on.

A rewrite deletes nothing. It builds other ops, and hands them the consumers of the old ones. So
every name of the user's graph is still there, and a run that feeds or fetches what a rewrite has
left out can go back to the old ops.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Collection, Iterable, Iterator, Sequence

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer.step import Step

_SOURCES = ("Placeholder", "IteratorGetNext", "QueueDequeue", "DeserializeSparse")
"""No rewrite assumes more of their results than the shapes, which a feed must fit."""
SCOPE = "optimized"
"""The ops that stand for the op NAME are called `NAME/optimized/...`."""


@dataclasses.dataclass(frozen=True, eq=False)
class _Replacement:
    """What one rewrite did in one place."""

    pairs: list[tuple[tf.Tensor, tf.Tensor]]
    """Each old tensor with the new one that has its consumers."""
    first_new_id: int
    """The ops that it has built have this id or a higher one."""
    ignored: frozenset[str]
    """The names of the sources whose feed its new ops would ignore."""
    is_in_loop: bool

    @functools.cached_property
    def bypassed(self) -> set[tf.Operation]:
        """The old ops whose work the new ones do: all between their inputs and their results."""
        new_ops = graphs.ops_until([new.op for _, new in self.pairs], self._is_old)
        inputs = {each for op in new_ops for each in graphs.sources(op) if self._is_old(each)}
        results = [old.op for old, _ in self.pairs]
        if self.is_in_loop:
            # A loop's constants wait for ops that they do not stand for. No run may go back for
            # the sake of those, as TensorFlow cannot reconnect a tensor within a loop.
            within = graphs.ops_until(results, lambda op: op in inputs or op.type == "Const")
            constants = [x.op for op in within for x in op.inputs if x.op.type == "Const"]
            old_ops = [*within, *(op for op in constants if op not in inputs)]
        else:
            old_ops = graphs.ops_until(results, inputs.__contains__)
        # A rewrite may also have built on the value of a constant input.
        known = {op for op in inputs if not all(map(op.graph.is_feedable, op.outputs))}
        return {*old_ops, *known}

    def _is_old(self, op: tf.Operation) -> bool:
        return op._id < self.first_new_id


class GraphCopy:
    """A copy of a graph, in which ops can be replaced.

    Args:
        original: the user's graph.
        wanted: the names of the ops and tensors that a step will run and fetch.
    """

    def __init__(self, original: tf.Graph, wanted: Iterable[str]) -> None:
        self.graph = tf.Graph()
        self._replacements: list[_Replacement] = []
        self._successors: dict[str, tf.Tensor | tf.Operation] = {}
        self._relays: dict[str, tf.Operation] = {}
        self._pairs: list[tuple[tf.Tensor, tf.Tensor]] = []
        self._first_new_id = 0
        self._wanted = list(wanted)
        self.has_grown = False
        """Whether the user's graph has gained ops since it was copied."""
        self.follow(original)
        with self.graph.as_default():
            tf.import_graph_def(original.as_graph_def(add_shapes=True), name="")
        self.refresh()

    def follow(self, original: tf.Graph) -> None:
        """Takes this graph, all of whose ops the copy has, as the user's from now on."""
        self.original, self._copied_version = original, original.version
        self._copied_ops = original.num_operations()

    def catch_up(self) -> None:
        """Copies the ops that the user's graph has gained."""
        if self._copied_version == self.original.version:
            return
        self._copied_version, self.has_grown = self.original.version, True
        graph_def = self.original.as_graph_def(add_shapes=True)
        del graph_def.node[: self._copied_ops]
        self._copied_ops += len(graph_def.node)
        names = [node.name for node in graph_def.node]
        functions = graph_def.library.function
        for index in reversed(range(len(functions))):
            if self.graph._is_function(functions[index].signature.name):
                del functions[index]
        with self.graph.as_default():
            inputs = self._earlier_inputs(graph_def)
            # Under a scope of their own, as the copy may have ops of the same names.
            ops = tf.import_graph_def(graph_def, inputs, names, name="added")
        for name, op in zip(names, ops, strict=True):
            self._successors[name] = op
            self._successors |= {f"{name}:{index}": x for index, x in enumerate(op.outputs)}

    def _earlier_inputs(self, graph_def: tf.compat.v1.GraphDef) -> dict[str, tf.Tensor]:
        """Returns the input map that connects new nodes to those that were copied before."""
        new = {node.name for node in graph_def.node}
        inputs = {}
        for reference in {each for node in graph_def.node for each in node.input}:
            name = reference.lstrip("^").partition(":")[0]
            if name in new:
                continue
            if reference.startswith("^"):  # The map takes only tensors, and the op may have none.
                inputs[reference] = _after([self.current(name)])
            else:
                inputs[reference] = self.current(reference if ":" in reference else f"{name}:0")
        return inputs

    def current(self, name: str) -> tf.Tensor | tf.Operation:
        """Returns the tensor or op that now stands for the user's one of that name."""
        while name in self._successors:
            name = self._successors[name].name
        return self.graph.as_graph_element(name)

    @property
    def live(self) -> Collection[tf.Operation]:
        """The ops that a step needs, and those that start its input. Inputs come first."""
        return self.step.ops.keys()

    def refresh(self) -> None:
        """Has `step`, the ops that a step needs, take in the replacements so far."""
        self.step = Step([self.current(name) for name in self._wanted])

    def ops(self, *types: str) -> list[tf.Operation]:
        """Returns the live ops of these types."""
        return [op for op in self.live if op.type in types]

    def consumers(self, tensor: tf.Tensor) -> list[tf.Operation]:
        """Returns the live ops that read a tensor, each once."""
        return [op for op in dict.fromkeys(tensor.consumers()) if op in self.live]

    def is_wanted(self, element: tf.Tensor | tf.Operation) -> bool:
        """Returns whether a step fetches this tensor, or runs this op, by name."""
        return element.name in self.step.wanted

    def is_used(self, tensor: tf.Tensor, outside: Collection[tf.Operation] = ()) -> bool:
        """Returns whether a step fetches the tensor, or reads it in an op other than these."""
        return self.is_wanted(tensor) or any(op not in outside for op in self.consumers(tensor))

    @contextlib.contextmanager
    def replacing(
        self, *ops: tf.Operation, for_good: bool = False, ignoring: Iterable[tf.Tensor] = ()
    ) -> Iterator[None]:
        """Opens a block that builds what stands for the ops, and calls `replace` or `replace_ops`.

        The new ops are named after the first, have its device, and wait for all that the old ones
        wait for. In a loop, new constants join the loop of the first op's inputs. With `for_good`,
        no run goes back to the old ops, as the new ones hold state in their place. `ignoring` lists
        results of a read that the new ops do without, so that a run which feeds one goes back.
        """
        first, members, is_in_loop = ops[0], set(ops), self.step.is_in_loop(ops[0])
        awaited = [each for op in ops for each in op.control_inputs if each not in members]
        scope = self.graph.unique_name(f"{first.name}/{SCOPE}")
        with (
            self.graph.as_default(),
            self.graph.name_scope(f"{scope}/"),
            self.graph.device(first.device),
            self.graph.control_dependencies(list(dict.fromkeys(awaited))),
        ):
            self._first_new_id, self._pairs = tf.no_op("start")._id, []
            yield
            if self._pairs and is_in_loop:
                self._keep_constants_in_loop(ops)
        if self._pairs and not for_good:
            ignored = frozenset(each.name for each in ignoring)
            made = _Replacement(self._pairs, self._first_new_id, ignored, is_in_loop)
            self._replacements.append(made)

    def _keep_constants_in_loop(self, replaced: Sequence[tf.Operation]) -> None:
        """Has each new op without inputs wait for the loop, outside of which it would run."""
        new_ops = graphs.ops_until([new.op for _, new in self._pairs], self._is_old)
        loose = [op for op in new_ops if not graphs.sources(op)]
        if loose:
            given = (each for op in replaced for each in op.inputs if each.op not in replaced)
            anchor = tf.identity(next(given)).op
            for op in loose:
                op._add_control_input(anchor)

    def replace(self, old: tf.Tensor, new: tf.Tensor) -> None:
        """Has `new` take the place of `old`, also for the ops that only wait for it."""
        port = tf.identity(new)
        port.set_shape(old.shape)
        for consumer in filter(self._is_old, dict.fromkeys(old.consumers())):
            for index, each in enumerate(consumer.inputs):
                if each is old:
                    consumer._update_input(index, port)
        self._pairs.append((old, port))
        self._successors[old.name] = port
        if old.op.name not in self._successors and self._is_awaited([old.op]):
            self._hand_over([old.op], port)

    def replace_ops(self, old: Sequence[tf.Operation], new: Sequence[tf.Operation]) -> None:
        """Has all that waits for one of the old ops wait for the new ones instead."""
        if self._is_awaited(old):
            port = _after(new)
            self._pairs.append((_after(old), port))
            self._hand_over(old, port)

    def _is_awaited(self, ops: Sequence[tf.Operation]) -> bool:
        return bool(self._waiting_for(ops)) or any(map(self.is_wanted, ops))

    def _waiting_for(self, ops: Sequence[tf.Operation]) -> list[tf.Operation]:
        members = set(ops)
        waiting = dict.fromkeys(each for op in ops for each in op._control_outputs)
        return [op for op in waiting if self._is_old(op) and op not in members]

    def _hand_over(self, ops: Sequence[tf.Operation], port: tf.Tensor) -> None:
        """Has those that wait for the ops wait for `port`, which a run can reconnect."""
        relay, members = tf.identity(port).op, set(ops)
        for each in self._waiting_for(ops):
            others = [control for control in each.control_inputs if control not in members]
            each._remove_all_control_inputs()
            each._add_control_inputs([*others, relay])
        self._successors.update({op.name: relay for op in ops})
        self._relays[port.name] = relay

    def _is_old(self, op: tf.Operation) -> bool:
        return op._id < self._first_new_id

    def connections_for(
        self, wanted: Sequence[tf.Operation], fed: Sequence[tf.Tensor]
    ) -> dict[str, str]:
        """Returns how a run must be reconnected, to undo the rewrites that would make it wrong.

        A feed of a bypassed op would be ignored. A fetch of one would compute it a second time,
        perhaps after the step has changed the weights. The result maps each new tensor to the old
        one, by name.
        """
        pending = [x.op for x in fed if not _replaced_type(x.op).startswith(_SOURCES)]
        pending += self._revived(wanted)
        remaining = list(self._replacements)
        connections: dict[str, str] = {}
        while pending:
            touched, pending = set(pending), []
            for each in [x for x in remaining if not x.bypassed.isdisjoint(touched)]:
                remaining.remove(each)
                connections |= {new.name: old.name for old, new in each.pairs}
                # A later rewrite may have bypassed this one's results.
                pending += [new.op for _, new in each.pairs]
                pending += self._revived([old.op for old, _ in each.pairs])
        fed_names = {each.name for each in fed}
        for each in remaining:
            if each.ignored & fed_names:
                connections |= {new.name: old.name for old, new in each.pairs}
        return {new: old for new, old in connections.items() if new not in fed_names}

    def relays_for(
        self, wanted: Sequence[tf.Operation], connections: Collection[str]
    ) -> list[tf.Operation]:
        """Returns the ops through which a run waits for reconnected tensors.

        The run must name them as targets. Otherwise TensorFlow's own optimizer drops them, and has
        their consumers wait for the new ops again.
        """
        relays = [self._relays[name] for name in connections if name in self._relays]
        needed = set(graphs.ops_behind(list(wanted))) if relays else set()
        return [op for op in relays if op in needed and not self.step.regions.get(op)]

    def _revived(self, ops: Sequence[tf.Operation]) -> list[tf.Operation]:
        """Returns those of the ops, and of all that they need, which no step runs by itself."""
        return graphs.ops_until(ops, self.live.__contains__)


def _replaced_type(op: tf.Operation) -> str:
    """Returns the op's type, or for one that hands on a rewrite's result, that result's."""
    is_port = op.type == "Identity" and f"/{SCOPE}" in op.name
    return str(op.inputs[0].op.type if is_port else op.type)


def _after(ops: Sequence[tf.Operation]) -> tf.Tensor:
    """Returns a tensor that is ready when the ops have run."""
    with tf.control_dependencies(ops):
        return tf.constant(0, name=SCOPE)
