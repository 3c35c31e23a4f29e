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

SCOPE = "optimized"
"""The ops that stand for the op NAME are called `NAME/optimized/...`."""


@dataclasses.dataclass(frozen=True, eq=False)
class _Replacement:
    """What one rewrite did in one place."""

    pairs: list[tuple[tf.Tensor, tf.Tensor]]
    """Each old tensor with the new one that has its consumers."""
    new_ids: range
    """The ids of the ops that it has built."""

    @functools.cached_property
    def bypassed(self) -> set[tf.Operation]:
        """The old ops whose work the new ones do: all between their inputs and their results."""
        new_ops = graphs.ops_until([new.op for _, new in self.pairs], self._is_old)
        inputs = {each for op in new_ops for each in graphs.sources(op) if self._is_old(each)}
        old_ops = graphs.ops_until([old.op for old, _ in self.pairs], inputs.__contains__)
        # A rewrite may also have built on the value of a constant input.
        known = {op for op in inputs if not all(map(op.graph.is_feedable, op.outputs))}
        return {*old_ops, *known}

    def _is_old(self, op: tf.Operation) -> bool:
        return op._id < self.new_ids.start


class GraphCopy:
    """A copy of a graph, in which ops can be replaced.

    Args:
        original: the user's graph.
        wanted: the names of the ops and tensors that a step will run and fetch.
    """

    def __init__(self, original: tf.Graph, wanted: Iterable[str]) -> None:
        self.graph = tf.Graph()
        self.original, self._copied_ops, self._copied_version = original, 0, -1
        self._replacements: list[_Replacement] = []
        self._successors: dict[str, tf.Tensor | tf.Operation] = {}
        self._pairs: list[tuple[tf.Tensor, tf.Tensor]] = []
        self._first_new_id = 0
        self._wanted = list(wanted)
        self._live: dict[tf.Operation, None] | None = None
        self.catch_up()

    def catch_up(self) -> None:
        """Copies the ops that the user's graph has gained."""
        if self._copied_version == self.original.version:
            return
        self._copied_version = self.original.version
        graph_def = self.original.as_graph_def(add_shapes=True)
        del graph_def.node[: self._copied_ops]
        self._copied_ops += len(graph_def.node)
        with self.graph.as_default():
            tf.import_graph_def(graph_def, self._earlier_inputs(graph_def), name="")

    def _earlier_inputs(self, graph_def: tf.compat.v1.GraphDef) -> dict[str, tf.Tensor]:
        """Returns the input map that connects new nodes to those that were copied before."""
        if not self.graph.version:
            return {}
        new = {node.name for node in graph_def.node}
        inputs = {}
        for reference in {each for node in graph_def.node for each in node.input}:
            name = reference.lstrip("^").partition(":")[0]
            if name in new:
                continue
            if reference.startswith("^"):  # The map takes only tensors, and the op may have none.
                inputs[reference] = _after(self.current(name))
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
        """The ops that a step needs, and those that start its input, in the order of creation."""
        if self._live is None:
            ops = graphs.ops_behind([graphs.op_of(self.current(name)) for name in self._wanted])
            handles = [op.outputs[0] for op in ops if op.type in ("Iterator", "IteratorV2")]
            starts = [op for x in handles for op in x.consumers() if op.type == "MakeIterator"]
            self._live = dict.fromkeys(graphs.ops_behind([*ops, *starts]) if starts else ops)
        return self._live.keys()

    def ops(self, *types: str) -> list[tf.Operation]:
        """Returns the live ops of these types."""
        return [op for op in self.live if op.type in types]

    def consumers(self, tensor: tf.Tensor) -> list[tf.Operation]:
        """Returns the live ops that read a tensor, each once."""
        return [op for op in dict.fromkeys(tensor.consumers()) if op in self.live]

    def is_wanted(self, element: tf.Tensor | tf.Operation) -> bool:
        """Returns whether a step fetches this tensor, or runs this op, by name."""
        return any(self.current(name) is element for name in self._wanted)

    @contextlib.contextmanager
    def replacing(self, op: tf.Operation, after: Sequence[tf.Operation] = ()) -> Iterator[None]:
        """Opens a block that builds what stands for `op`, and calls `replace` or `replace_op`.

        The new ops wait for all that `op` waits for, and for `after`. In a loop or a branch they
        run where `op` does, if they have an input or a control input from there.
        """
        self._first_new_id, self._pairs = self.graph.version + 2, []
        scope = self.graph.unique_name(f"{op.name}/{SCOPE}")
        with (
            self.graph.as_default(),
            self.graph.name_scope(f"{scope}/"),
            self.graph.device(op.device),
            self.graph.control_dependencies([*op.control_inputs, *after]),
        ):
            yield
        if self._pairs:
            new_ids = range(self._first_new_id, self.graph.version + 2)
            self._replacements.append(_Replacement(self._pairs, new_ids))

    def replace(self, old: tf.Tensor, new: tf.Tensor) -> None:
        """Has `new` take the place of `old`, also for the ops that only wait for it."""
        port = tf.identity(new)
        port.set_shape(old.shape)
        for consumer in filter(self._is_old, dict.fromkeys(old.consumers())):
            for index, each in enumerate(consumer.inputs):
                if each is old:
                    consumer._update_input(index, port)
        self._hand_over(old, port, old.op)
        self._successors[old.name] = port

    def replace_op(self, old: tf.Operation, new: tf.Operation) -> None:
        """Has `new` take the place of an op that runs for its effect alone."""
        self._hand_over(_after(old), _after(new), old)

    def _hand_over(self, old: tf.Tensor, port: tf.Tensor, op: tf.Operation) -> None:
        """Has the ops that wait for `op` wait for `port`, which a run can reconnect to `old`."""
        self._pairs.append((old, port))
        if op.name in self._successors:
            return
        waiting = list(filter(self._is_old, op._control_outputs))
        relay = tf.identity(port).op
        for each in waiting:
            controls = [relay if control is op else control for control in each.control_inputs]
            each._remove_all_control_inputs()
            each._add_control_inputs(controls)
        self._successors[op.name] = relay

    def _is_old(self, op: tf.Operation) -> bool:
        return op._id < self._first_new_id

    def refresh(self) -> None:
        """Has `live` take in the replacements so far. Until then it stays as it was."""
        self._live = None

    def connections_for(
        self, wanted: Sequence[tf.Operation], fed: Sequence[tf.Tensor]
    ) -> dict[str, str]:
        """Returns how a run must be reconnected, to undo the rewrites that would make it wrong.

        A feed of a bypassed op would be ignored. A fetch of one would compute it a second time,
        perhaps after the step has changed the weights. The result maps each new tensor to the old
        one, by name.
        """
        pending = [*(each.op for each in fed), *self._revived(wanted)]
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
        return {new: old for new, old in connections.items() if new not in fed_names}

    def _revived(self, ops: Sequence[tf.Operation]) -> list[tf.Operation]:
        """Returns those of the ops, and of all that they need, which no step runs by itself."""
        return graphs.ops_until(ops, self.live.__contains__)


def _after(op: tf.Operation) -> tf.Tensor:
    """Returns a tensor that is ready when the op has run."""
    with op.graph.control_dependencies([op]):
        return tf.constant(0, name=SCOPE)
