"""Turns Switch and Merge into If, in nodes whose loops are While ops already."""

from collections import defaultdict
from collections.abc import Iterable

import tensorflow as tf

from estimator_kit.contract import op_types
from estimator_kit.tpu import control_flow
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.library import Library
from estimator_kit.tpu.xla.rewrites import structure
from estimator_kit.tpu.xla.rewrites.structure import Arguments, Unstructured

_Guards = frozenset[tuple[str, int]]
"""The predicates around a node, each with the side that it is on."""


def functionalize(
    nodes: nd.Nodes, library: Library, arguments: Arguments, outputs: Iterable[str]
) -> None:
    """Replaces the branches among the nodes with If ops, innermost first. Raises Unstructured."""
    guards = _guards(nodes)
    for tensor in outputs:
        if guards[nd.producer(tensor)]:
            raise Unstructured(nodes[nd.producer(tensor)])
    groups: dict[tuple[_Guards, str], list[str]] = defaultdict(list)
    for name, node in nodes.items():
        if node.op == "Switch":
            groups[guards[name], _predicate(nodes, node)].append(name)
    for (around, predicate), switches in sorted(groups.items(), key=lambda x: -len(x[0][0])):
        _Conditional(nodes, library, arguments, guards, around, predicate, switches).replace()
    for node in nodes.values():
        if node.op == "Merge":
            raise Unstructured(node)
        if node.op == "ControlTrigger":
            node.op = "NoOp"


def drop_guards_of_the_loop(nodes: nd.Nodes, outputs: Iterable[str]) -> None:
    """Removes the Switch ops that guard the outputs of one pass of a loop.

    In a branch's gradient, a loop switches again on the predicate that let it start.
    """
    guards = _guards(nodes)
    pending = [(tensor, guard) for tensor in outputs for guard in guards[nd.producer(tensor)]]
    seen, switches = set(pending), set()
    while pending:
        tensor, guard = pending.pop()
        node = nodes.get(nd.producer(tensor))
        if node is None:
            continue
        if node.op == "Switch" and (_predicate(nodes, node), nd.port(tensor)) == guard:
            switches.add(node.name)
        if guard in guards[node.name]:
            new = {(each, guard) for each in node.input} - seen
            pending += new
            seen |= new
    for name in switches:
        nodes[name] = structure.relay(
            nodes[name], nodes[name].input[0], nd.control_inputs(nodes[name])
        )


def _predicate(nodes: nd.Nodes, switch: nd.Node) -> str:
    tensor = switch.input[1]
    while tensor in nodes and nodes[tensor].op == "Identity":
        tensor = nodes[tensor].input[0]
    return tensor


def _guards(nodes: nd.Nodes) -> dict[str, _Guards]:
    """Maps each node to the guards around it. Any other name maps to none."""
    guards: dict[str, _Guards] = defaultdict(frozenset)

    def carried_by(reference: str) -> _Guards:
        name = nd.producer(reference)
        source = nodes.get(name)
        if source is None or source.op != "Switch" or nd.is_control(reference):
            return guards[name]
        return guards[name] | {(_predicate(nodes, source), nd.port(reference))}

    if not any(node.op == "Switch" for node in nodes.values()):
        return guards
    for name in control_flow.in_order(nodes):
        if nodes[name].op == "Merge":
            guards[name] = frozenset.intersection(*map(carried_by, nd.data_inputs(nodes[name])))
        elif nodes[name].op != "ControlTrigger":  # It fires even after branches not taken.
            guards[name] = frozenset().union(*map(carried_by, nodes[name].input))
    return guards


class _Stage:
    """One If. A predicate has several where its results come back to it, as in a gradient."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.nodes: dict[str, None] = {}
        self.effects: list[str] = []
        self.merges: list[nd.Node] = []
        self.exports: dict[str, tf.TensorSpec] = {}
        """Tensors of one side that a later stage needs."""
        self.imports: dict[str, str] = {}
        self.controls: list[str] = []


class _Conditional:
    """All that one predicate guards, within the same outer branches."""

    def __init__(
        self,
        nodes: nd.Nodes,
        library: Library,
        arguments: Arguments,
        guards: dict[str, _Guards],
        around: _Guards,
        predicate: str,
        switches: list[str],
    ) -> None:
        self._nodes, self._library, self._arguments = nodes, library, arguments
        self._guards, self._around, self._predicate = guards, around, predicate
        self._switches = {name: nodes[name] for name in switches}
        sides = {around | {(predicate, side)}: side for side in (0, 1)}
        self._sides = {name: sides[guards[name]] for name in nodes if guards[name] in sides}
        # These cannot leave an If, so a later stage must fill its own.
        self._has_stacks = any(nodes[x].op in ("StackV2", "TensorArrayV3") for x in self._sides)
        self._first_stage: dict[str, _Stage] = {}

    def replace(self) -> None:
        """Adds the If ops, and leaves a NoOp under the name of each node that moved into one."""
        nodes, stages = self._nodes, self._stages()
        for stage in stages:
            self._collect(stage)
        for stage in stages:
            self._add_if(stage)
        for name in self._sides:  # What waits for one of them now waits for its If.
            first = self._first_stage.get(name)
            nd.add(nodes, "NoOp", name, [nd.after(first.name)] if first else [])
            self._guards[name] = self._around
        for name, switch in self._switches.items():
            nd.add(nodes, "NoOp", name, map(nd.after, switch.input))

    def _side(self, tensor: str) -> int | None:
        name = nd.producer(tensor)
        return nd.port(tensor) if name in self._switches else self._sides.get(name)

    def _stages(self) -> list[_Stage]:
        """Returns a stage for each level, with its Merge ops and effects.

        A node's level counts how often a path to it has left the branches.
        """
        nodes = self._nodes
        levels: dict[str, int] = {}
        stages: dict[int, _Stage] = {}
        merged: set[str] = set()

        def stage_of(name: str) -> _Stage:
            title = f"{next(iter(self._switches))}/_if_{levels[name]}"
            return stages.setdefault(levels[name], _Stage(title))

        for name in control_flow.in_order(nodes):
            node = nodes[name]
            inputs = [reference for reference in node.input if nd.producer(reference) in nodes]
            if node.op == "Merge" and {self._side(x) for x in nd.data_inputs(node)} == {0, 1}:
                merged.add(name)
            is_outside = name not in self._sides and name not in merged
            levels[name] = 0
            for source in map(nd.producer, inputs):
                has_left = source in merged or (is_outside and source in self._sides)
                levels[name] = max(levels[name], levels[source] + 1 if has_left else levels[source])
            if name in merged:
                stage_of(name).merges.append(node)
            if not is_outside:
                continue
            for reference in inputs:
                if not nd.is_control(reference) and self._side(reference) is not None:
                    raise Unstructured(node)
                source = nd.producer(reference)
                if source in self._sides:
                    stage_of(source).effects.append(source)
        return [stages[level] for level in sorted(stages)]

    def _collect(self, stage: _Stage) -> None:
        """Gives a stage the nodes that it needs, or imports their values from an earlier one."""
        pending = [reference for merge in stage.merges for reference in merge.input]
        pending += map(nd.after, stage.effects)
        while pending:
            reference = pending.pop()
            name = nd.producer(reference)
            if name not in self._sides or name in stage.nodes:
                continue
            earlier = self._first_stage.setdefault(name, stage)
            if earlier is not stage and nd.is_control(reference):
                stage.controls.append(nd.after(earlier.name))
            elif earlier is not stage and (spec := self._to_export(reference)):
                earlier.exports[reference] = spec
                port = len(earlier.merges) + list(earlier.exports).index(reference)
                stage.imports[reference] = nd.output(earlier.name, port)
            else:
                stage.nodes[name] = None
                pending += self._nodes[name].input

    def _to_export(self, tensor: str) -> tf.TensorSpec | None:
        """Returns the spec of a tensor that an earlier stage is to hand on.

        Returns None if it is to be computed again, as sizes must be for XLA to know them.
        """
        node = self._nodes[nd.producer(tensor)]
        spec = nd.output_specs(node, self._library.output_dtypes(node))[nd.port(tensor)]
        is_a_value = (spec.dtype.is_floating or spec.dtype.is_bool) and not self._has_stacks
        if (
            (is_a_value or _has_effect(node.op))
            and spec.shape.is_fully_defined()
            and node.op != "Const"
        ):
            return spec
        if _has_effect(node.op) or self._library.calls(node, _has_effect):
            raise Unstructured(node)
        return None

    def _add_if(self, stage: _Stage) -> None:
        """Adds a stage's If, and makes relays of the Merge ops that it replaces."""
        nodes = self._nodes
        sources: dict[str, str] = {}
        controls, members = list(stage.controls), [*stage.merges, *(nodes[x] for x in stage.nodes)]
        for reference in (x for each in members for x in each.input):
            name = nd.producer(reference)
            if name in self._switches:
                controls += map(nd.after, self._switches[name].input[1:])
            if name in stage.nodes and reference not in stage.imports:
                continue
            if not nd.is_control(reference):
                outer = self._switches[name].input[0] if name in self._switches else reference
                sources[reference] = stage.imports.get(reference, outer)
            elif name not in self._sides:
                controls.append(reference)
        dtypes = {outer: self._dtype(inner, outer) for inner, outer in sources.items()}
        arguments = structure.resources_last(dtypes)
        specs = [nd.first_spec(x, nd.dtype(x)) for x in stage.merges] + list(stage.exports.values())
        switch = next(iter(self._switches.values()))
        inputs = [self._predicate, *arguments, *(x for x in controls if x[1:] in nodes)]
        attrs = {
            "Tcond": tf.bool,
            "Tin": list(arguments.values()),
            "Tout": [x.dtype for x in specs],
        }
        for side, attr in enumerate(("else_branch", "then_branch")):
            attrs[attr] = self._branch(stage, side, sources, arguments)
        nd.add(nodes, "If", stage.name, inputs, **attrs)
        structure.describe(nodes[stage.name], specs, switch)
        self._guards[stage.name] = self._around
        for port, merge in enumerate(stage.merges):
            nodes[merge.name] = structure.relay(merge, nd.output(stage.name, port))

    def _dtype(self, inner: str, outer: str) -> tf.DType:
        node = self._nodes.get(nd.producer(inner))
        return self._library.output_dtypes(node)[nd.port(inner)] if node else self._arguments[outer]

    def _branch(
        self, stage: _Stage, side: int, sources: dict[str, str], arguments: Arguments
    ) -> tf.compat.v1.AttrValue:
        """Defines the function of one side of a stage, and returns the attribute that names it."""
        body = {x: nd.copy(self._nodes[x], x) for x in stage.nodes if self._sides[x] == side}
        for node in body.values():
            node.input[:] = [sources.get(reference, reference) for reference in node.input]
        outputs = []
        for merge in stage.merges:
            taken = next(x for x in nd.data_inputs(merge) if self._side(x) == side)
            outputs.append((sources.get(taken, taken), nd.dtype(merge)))
        for index, (tensor, spec) in enumerate(stage.exports.items()):
            if self._side(tensor) != side:
                tensor = nd.add(
                    body, "FakeParam", f"unused_{index}", dtype=spec.dtype, shape=spec.shape
                )
            outputs.append((tensor, spec.dtype))
        waited_for = (x[1:] for merge in stage.merges for x in nd.control_inputs(merge))
        effects = [x for x in dict.fromkeys([*stage.effects, *waited_for]) if x in body]
        return structure.add_function(self._library, body, arguments, outputs, effects)


def _has_effect(op: str) -> bool:
    """Whether running it twice would differ from running it once."""
    draws = ("Random", "TruncatedNormal", "ParameterizedTruncatedNormal", "Multinomial")
    return op.startswith((*op_types.WRITE_PREFIXES, *draws, "XlaCustomCall"))
