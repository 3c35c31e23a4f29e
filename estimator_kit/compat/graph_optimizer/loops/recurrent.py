"""Replaces a recurrent loop, and the loop of its gradient, with one compiled op each.

TensorFlow runs some hundred small ops in every pass of such a loop. Here XLA compiles what must be
done pass by pass, and the products that need not be are made beforehand or afterwards, for all
positions at once. The gradient's loop gets only the states and the products from the forward one,
and computes the rest again.
"""

import contextlib

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import compiling, patterns
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.loops import compiled_scan, frames, products
from estimator_kit.compat.graph_optimizer.loops.body import Body, Shortcut
from estimator_kit.compat.graph_optimizer.loops.frames import Carried, Frame
from estimator_kit.compat.graph_optimizer.loops.recurrence import RANDOM, Recurrence, is_flow
from estimator_kit.compat.graph_optimizer.sizes import Sizes

Values = dict[str, tf.Tensor]
"""New tensors, by the name of the old one that each stands for."""


def rewrite(copy: GraphCopy) -> int:
    """Replaces each recurrence that has a product, and whose batch keeps its size."""
    if not (copy.ops("LoopCond") and tf.test.is_built_with_xla()):
        return 0
    sizes, all_frames, suited = Sizes(copy.step), frames.find(copy.step), []
    for frame in all_frames:
        with contextlib.suppress(frames.Unsuited):
            recurrence = Recurrence(frame, all_frames, copy.step)
            if frame.of_type("MatMul") and _is_steady(recurrence, sizes):
                suited.append(recurrence)
    for recurrence in suited:
        exits = [x.final.op for x in recurrence.forward.carried if x.final is not None]
        with copy.replacing(exits[0]):
            _Rebuilder(copy, recurrence, sizes.batch).replace_all()
    return len(suited)


def _is_steady(recurrence: Recurrence, sizes: Sizes) -> bool:
    """Returns whether the loops' inputs keep their shapes, but for the sequences' length."""
    entering = [each for frame in recurrence.frames for each in frame.entering]
    if sizes.batch is None and not all(
        x.dtype == tf.resource or x.shape.is_fully_defined() for x in entering
    ):
        return False
    return all(
        each.dtype == tf.resource or each.shape[1:].is_fully_defined() for each in entering
    ) and all(
        each.shape.rank
        and each.shape[2:].is_fully_defined()
        and (op.outputs[0].shape.is_fully_defined() or sizes.starts_with_the_batch(each))
        for op, each in recurrence.read.items()
        if op in recurrence.forward.ops
    )


class _Rebuilder:
    """Builds the new loops of one recurrence, and gives them the old ones' consumers."""

    def __init__(self, copy: GraphCopy, recurrence: Recurrence, batch: int | None) -> None:
        self._copy, self._recurrence = copy, recurrence
        limits = [tf.cast(self._fixed(each), tf.int32) for each in recurrence.limits]
        self._passes = tf.maximum(tf.reduce_min(limits), 0)
        forward = recurrence.forward
        largest = max(_values_in_product(op, batch) for op in forward.of_type("MatMul"))
        lengths = [patterns.size(each, 0) for each in recurrence.read.values()]
        known = next(filter(None, lengths), None)
        self._room = tf.constant(known) if known else compiled_scan.room_for(self._passes, largest)
        initial = [copy.current(each.initial.name) for each in self._states(forward)]
        read = [copy.current(x.name) for op, x in recurrence.read.items() if op in forward.ops]
        rows = compiling.unknown_rows(initial)
        self._rows = compiling.unknown_rows(read, 1) if rows is None else rows, batch
        self._sequences: Values = {}
        """All positions of a tensor of the body, padded to the room."""

    def replace_all(self) -> None:
        """Replaces the forward loop, and then each gradient's."""
        forward = self._recurrence.forward
        # What a gradient waits for is tied to the forward loop too, even if it comes after it.
        late = [op for op in forward.awaited if forward.ops.keys() & graphs.ops_behind([op])]
        with tf.control_dependencies([op for op in forward.awaited if op not in late]):
            self._add_reads(forward)
            for op in forward.of_type(*RANDOM):
                self._add_draws(op)
            self._replace(forward, self._projections(), self._saved())
        for frame in self._recurrence.backward:
            with tf.control_dependencies(
                [*frame.awaited, *(self._copy.current(op.name) for op in late)]
            ):
                self._add_reads(frame)
                self._replace(frame, self._parts_of_gradients(frame), [])

    def _fixed(self, tensor: tf.Tensor) -> tf.Tensor:
        """Returns, outside of the loop, a tensor that is the same in every pass."""
        op = tensor.op
        if op.type == "Enter":
            return op.inputs[0]
        if not any(op in frame.ops for frame in self._recurrence.frames):
            return tensor
        inputs = [self._fixed(patterns.origin(each)) for each in op.inputs]
        return patterns.build(op.type, inputs, patterns.attributes(op))[0]

    def _add_reads(self, frame: Frame) -> None:
        for op in frame.of_type("TensorArrayReadV3"):
            whole = self._copy.current(self._recurrence.read[op].name)
            is_long_enough = self._passes <= tf.shape(whole)[0]
            message = f"{op.name} reads past the end of its TensorArray."
            with tf.control_dependencies(
                [tf.raw_ops.Assert(condition=is_long_enough, data=[message])]
            ):
                sequence = compiled_scan.resized(whole, self._room)
            sequence.set_shape(tf.TensorShape([None]).concatenate(op.outputs[0].shape))
            self._sequences[op.outputs[0].name] = sequence

    def _add_draws(self, op: tf.Operation) -> None:
        """Draws for all passes beforehand. The same op with the same seeds draws the same."""
        body, firsts = Body(self._recurrence, {}), {}
        initial = {each.current.name: each.initial for each in self._recurrence.forward.carried}
        for each in body.needs([op.inputs[0]]):
            if each.name in self._sequences:
                firsts[each.name] = self._sequences[each.name][0]
            else:
                firsts[each.name] = (
                    initial[each.name] if each.name in initial else self._fixed(each)
                )
        shape = body.build([op.inputs[0]], firsts)

        def draw(position: tf.Tensor, draws: tf.TensorArray) -> object:
            with tf.control_dependencies([position]):
                (value,) = patterns.build(op.type, shape, patterns.attributes(op))
            return position + 1, draws.write(position, value)

        empty = tf.TensorArray(op.outputs[0].dtype, self._passes)
        _, draws = tf.while_loop(
            lambda done, _: done < self._passes, draw, (0, empty), parallel_iterations=1
        )
        stacked = draws.stack()
        stacked.set_shape(tf.TensorShape([None]).concatenate(op.outputs[0].shape))
        self._sequences[op.outputs[0].name] = compiled_scan.resized(stacked, self._room)

    def _projections(self) -> dict[str, Shortcut]:
        """Makes the inputs' share of each product beforehand. Returns the ways to add the rest."""
        shortcuts: dict[str, Shortcut] = {}
        for op in self._recurrence.forward.of_type("MatMul"):
            if parts := products.projection(self._recurrence, op):
                whole, weights = self._copy.current(parts.sequence.name), self._fixed(parts.weights)
                width = patterns.size(whole, -1)
                share = products.of_all_positions(whole[: self._passes], weights[:width])
                self._sequences[share.name] = compiled_scan.resized(share, self._room)
                shortcuts[op.outputs[0].name] = [share, weights[width:], *parts.others], _plus_rest
        return shortcuts

    def _parts_of_gradients(self, frame: Frame) -> dict[str, Shortcut]:
        """Returns the ways to multiply a gradient only by the rows that it needs."""
        shortcuts: dict[str, Shortcut] = {}
        for op in frame.of_type("Slice", "MatMul"):
            if parts := products.part_of_gradient(self._recurrence, op.outputs[0]):
                matrix = tf.transpose(self._fixed(parts.weights)[parts.rows])
                shortcuts[op.outputs[0].name] = [parts.gradient, matrix], tf.matmul
        return shortcuts

    def _saved(self) -> list[tf.Tensor]:
        """Returns the forward loop's states and products that the gradients' loops need."""
        recurrence, forward = self._recurrence, self._recurrence.forward
        kept = [op.outputs[0].name for op in forward.of_type("MatMul")]
        states = [each.current.name for each in self._states(forward)]
        needed = Body(recurrence, {}, kept).needs(recurrence.popped.values())
        return [each for each in needed if each.name in (*kept, *states)]

    def _states(self, frame: Frame) -> list[Carried]:
        """Returns the carried values that are more than bookkeeping."""
        return [
            each
            for each in frame.carried
            if not (
                each.counts_passes or is_flow(each) or each.merged is frame.condition.op.inputs[0]
            )
        ]

    def _replace(
        self, frame: Frame, shortcuts: dict[str, Shortcut], saved: list[tf.Tensor]
    ) -> None:
        recurrence = self._recurrence
        sums = {x: products.summed_product(recurrence, x) for x in self._states(frame)}
        states = [each for each, factors in sums.items() if factors is None]
        writes = [recurrence.written[op] for op in frame.of_type("TensorArrayWriteV3")]
        late = {each: products.part_of_gradient(recurrence, each.value) for each in writes}
        collected = [
            *saved,
            *(factor for factors in sums.values() for factor in factors or ()),
            *(parts.gradient if parts else each.value for each, parts in late.items()),
        ]
        finals, sequences = self._scan(frame, shortcuts, states, collected)
        self._sequences |= {each.name: sequences[each.name] for each in saved}

        results: list[tuple[tf.Tensor, tf.Tensor]] = []
        for written, parts in late.items():
            if parts:
                gradients = sequences[parts.gradient.name][: self._passes]
                rows = self._fixed(parts.weights)[parts.rows]
                content = products.of_all_positions(gradients, rows, transposed=True)
            else:
                content = sequences[written.value.name]
            content = compiled_scan.resized(content, written.size)
            results += [(op.outputs[0], _taken(op, content)) for op in written.takers]
        # An update waits only for its gradient, and must not change weights that are still in use.
        with tf.control_dependencies([new for _, new in results]):
            for each in frame.carried:
                if each.final is None:
                    continue
                if each in states:
                    final = finals[states.index(each)]
                elif factors := sums.get(each):
                    left, right = (sequences[x.name][: self._passes] for x in factors)
                    total = tf.matmul(*map(products.as_rows, (left, right)), transpose_a=True)
                    final = each.initial + total
                elif each.counts_passes:
                    final = tf.cast(self._passes, each.final.dtype)
                else:
                    final = tf.zeros([], each.final.dtype)
                results.append((each.final, tf.identity(final)))
        for old, new in results:
            self._copy.replace(old, new)

    def _scan(
        self,
        frame: Frame,
        shortcuts: dict[str, Shortcut],
        states: list[Carried],
        collected: list[tf.Tensor],
    ) -> tuple[list[tf.Tensor], Values]:
        """Builds the compiled loop. Returns its last states, and the sequences of `collected`."""
        recurrence, known = self._recurrence, dict(self._sequences)
        body = Body(recurrence, shortcuts, known)
        distinct = list(
            {recurrence.source(x).name: recurrence.source(x) for x in collected}.values()
        )
        results = [*(each.following for each in states), *distinct]
        carried_names = [each.current.name for each in states]
        needed = [each for each in body.needs(results) if each.name not in carried_names]
        counters = [each for each in needed if recurrence.forward.is_pass_number(each)]
        others = [each for each in needed if not recurrence.forward.is_pass_number(each)]

        def one_pass(
            position: tf.Tensor, carried: list[tf.Tensor], fixed: list[tf.Tensor]
        ) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
            given = dict(zip(carried_names, carried, strict=True))
            given |= {each.name: tf.cast(position, each.dtype) for each in counters}
            for old, new in zip(others, fixed, strict=True):
                given[old.name] = tf.gather(new, position) if old.name in known else new
            values = body.build(results, given)
            return values[: len(states)], values[len(states) :]

        finals, sequences = compiled_scan.scan(
            one_pass,
            self._passes,
            self._room,
            [self._copy.current(each.initial.name) for each in states],
            [known[each.name] if each.name in known else self._fixed(each) for each in others],
            distinct,
            backwards=frame is not recurrence.forward,
            rows=self._rows,
        )
        by_name = {old.name: new for old, new in zip(distinct, sequences, strict=True)}
        return finals, {each.name: by_name[recurrence.source(each).name] for each in collected}


def _values_in_product(op: tf.Operation, batch: int | None) -> int:
    """Estimates the size of a `MatMul`'s result. An unknown number of rows is the batch's."""
    rows = patterns.size(op.outputs[0], 0) or batch or 1
    columns = patterns.size(op.outputs[0], 1) or 1
    return rows * columns


def _plus_rest(share: tf.Tensor, weights: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
    return share + tf.matmul(tf.concat(others, 1), weights) if others else share


def _taken(op: tf.Operation, content: tf.Tensor) -> tf.Tensor:
    """Returns what an op takes from a TensorArray that has this content."""
    if op.type == "TensorArraySizeV3":
        return tf.shape(content)[0]
    span = patterns.match(op.inputs[1], ("Range", "start", "stop", "step"))
    if span and (patterns.constant(span["start"]), patterns.constant(span["step"])) == (0, 1):
        other_axes = range(1, content.shape.rank)
        sizes = [span["stop"], *(-1 for _ in other_axes)]  # -1 takes a whole axis.
        return tf.slice(content, [0] * len(sizes), sizes)
    return tf.gather(content, op.inputs[1])
