"""Moves the maps over single examples behind their batch, where one call serves all its rows.

`map(f).shuffle(n).repeat().batch(b)` becomes `shuffle(n).repeat().batch(b).map(f on a batch)`.

A batch on which that fails goes through the user's own maps, row by row. So a bad record raises the
error that it always did, and a batch may be assumed to be regular, as in its number of columns.
"""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from estimator_kit.compat.graph_optimizer.inputs import building, stages
from estimator_kit.compat.graph_optimizer.inputs.batched_ops import Unsupported
from estimator_kit.compat.graph_optimizer.inputs.vectorizing import ExampleFunction

_SMALLEST_BATCH = 8
"""Below it, calling the function for each row costs less than the means to fall back on that."""


@dataclasses.dataclass(frozen=True)
class _Stretch:
    """The part of a pipeline from the first map that can move to the batch."""

    ops: list[tf.Operation]
    functions: list[ExampleFunction]
    """Those of the stages that are maps, in the same order."""


def rewrite(dataset: tf.Tensor) -> tf.Tensor:
    """Returns a pipeline that gives the same with its maps moved, or `dataset` if none can be."""
    op = dataset.op
    # After an error, the plain pipeline goes on with the next example, ours with the next batch.
    if not stages.is_dataset(dataset) or "IgnoreErrors" in op.type:
        return dataset
    if op.type in stages.BATCHES and not _is_small(op):
        for stretch in reversed(_stretches_to(op)):
            try:
                return _parsed_in_batches(stretch)
            except Unsupported:
                continue
    inputs = [rewrite(each) for each in op.inputs]
    if all(new is old for new, old in zip(inputs, op.inputs, strict=True)):
        return dataset
    return building.copy_op(op, inputs)[0]


def _size_and_drop(batch: tf.Operation) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a batch stage's inputs `batch_size` and `drop_remainder`."""
    return batch.inputs[-3 if batch.type == stages.MAP_AND_BATCH else 1], batch.inputs[-1]


def _is_small(batch: tf.Operation) -> bool:
    size = tf.get_static_value(_size_and_drop(batch)[0])
    return size is not None and size < _SMALLEST_BATCH


def _stretches_to(batch: tf.Operation) -> list[_Stretch]:
    """Returns the stretches that end in this batch and might be rewritten, the shortest first."""
    stretches: list[_Stretch] = []
    ops: list[tf.Operation] = []
    functions: list[ExampleFunction] = []
    stage = batch
    while stage is batch or stage.type in (*stages.MAPS, *stages.ORDER_ONLY):
        ops = [stage, *ops]
        if stage.type in (*stages.MAPS, stages.MAP_AND_BATCH):
            try:
                functions = [ExampleFunction(stage), *functions]
            except Unsupported:
                break
            if all(map(_fits_a_batch, functions[0].specs)):
                stretches.append(_Stretch(ops, functions))
        stage = stage.inputs[0].op
    return stretches


def _fits_a_batch(spec: tf.TensorSpec) -> bool:
    return spec.shape.is_fully_defined() and spec.dtype not in (tf.variant, tf.resource)


def _parsed_in_batches(stretch: _Stretch) -> tf.Tensor:
    """Builds the rewritten stretch. If it raises Unsupported, it has added nothing to the graph."""
    batch, examples = stretch.ops[-1], stretch.functions[0].specs
    specs = [tf.TensorSpec([None, *each.shape], each.dtype) for each in examples]
    parsed = building.element_of(batch)

    def parse_batch(*columns: tf.Tensor) -> list[tf.Tensor]:
        attempt = _at_once(stretch, columns)
        both = tf.raw_ops.ConcatenateDataset(
            input_dataset=attempt, another_dataset=_row_by_row(stretch, columns), **parsed
        )
        return [tf.raw_ops.TakeDataset(input_dataset=both, count=1, **parsed)]

    function = building.trace(parse_batch, specs)
    size, drop_remainder = _size_and_drop(batch)
    batches = tf.raw_ops.BatchDatasetV2(
        input_dataset=_unparsed(stretch),
        batch_size=size,
        drop_remainder=drop_remainder,
        output_types=[each.dtype for each in specs],
        output_shapes=[each.shape for each in specs],
    )
    return tf.raw_ops.FlatMapDataset(
        input_dataset=batches,
        other_arguments=function.external_captures,
        f=building.define(function),
        **parsed,
    )


def _unparsed(stretch: _Stretch) -> tf.Tensor:
    """Builds the stages that decide the order, over the examples as they are before any map."""
    element = building.element_attributes(stretch.functions[0].specs)
    working = {each.stage for each in stretch.functions if not each.does_nothing}
    dataset, has_lost_a_map = stretch.ops[0].inputs[0], False
    for stage in stretch.ops:
        has_lost_a_map |= stage in working
        if stage.type not in stages.ORDER_ONLY:
            continue
        if stage.type == "RepeatDataset" and has_lost_a_map:
            # tf.data would fuse it with a shuffle that now comes directly before. The fused stage
            # draws other seeds when a later `repeat` starts it again.
            dataset = _barrier(dataset, stretch.functions[0].specs)
        dataset = building.copy_op(stage, [dataset, *list(stage.inputs)[1:]], **element)[0]
        has_lost_a_map &= stage.type not in stages.SHUFFLES
    return dataset


def _barrier(dataset: tf.Tensor, specs: Sequence[tf.TensorSpec]) -> tf.Tensor:
    """Builds a stage that changes nothing, and that tf.data does not remove."""
    return tf.raw_ops.TakeDataset(
        input_dataset=dataset,
        count=tf.int64.max,
        output_types=[each.dtype for each in specs],
        output_shapes=[each.shape for each in specs],
    )


def _at_once(stretch: _Stretch, columns: Sequence[tf.Tensor]) -> tf.Tensor:
    """Builds a dataset of the parsed batch, which is empty if parsing it at once fails."""

    def parse_at_once(*batch: tf.Tensor) -> Sequence[tf.Tensor]:
        for each in stretch.functions:
            batch = tuple(each.on_batch(*batch))
        return batch

    specs = [tf.TensorSpec(each.shape, each.dtype) for each in columns]
    function, parsed = building.trace(parse_at_once, specs), building.element_of(stretch.ops[-1])
    mapped = tf.raw_ops.MapDataset(
        input_dataset=tf.raw_ops.TensorDataset(
            components=columns, output_shapes=[each.shape for each in columns]
        ),
        other_arguments=function.external_captures,
        f=building.define(function),
        use_inter_op_parallelism=False,
        **parsed,
    )
    return tf.raw_ops.IgnoreErrorsDataset(input_dataset=mapped, **parsed)


def _row_by_row(stretch: _Stretch, columns: Sequence[tf.Tensor]) -> tf.Tensor:
    """Builds a dataset of the parsed batch from the user's own maps and batch."""
    shapes = [each.shape[1:] for each in columns]
    dataset = tf.raw_ops.TensorSliceDataset(components=columns, output_shapes=shapes)
    for stage in stretch.ops:
        if stage.type not in stages.ORDER_ONLY:
            dataset = building.copy_op(stage, [dataset, *list(stage.inputs)[1:]])[0]
    return dataset
