"""Moves the work that needs only the batch into the input pipeline, which runs ahead of the step.

Feature columns hash, look up and cross their values in many small ops, which a small step runs one
after another. None of them depends on a weight, so another core can do that for the next batch. The
pipeline still gives the batch itself too, for hooks and for a run that feeds a part of it.
"""

from collections.abc import Callable

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import SCOPE, GraphCopy
from estimator_kit.compat.graph_optimizer.inputs import building, pipelines, read_ahead
from estimator_kit.compat.graph_optimizer.sizes import Sizes
from estimator_kit.compat.graph_optimizer.step import Step
from estimator_kit.compat.speed import iterators
from estimator_kit.contract import op_types

_TABLE_READS = ("LookupTableFindV2", "LookupTableSizeV2")
_OF_COLUMNS = ("Where", "Hash", "Lookup", "Sparse", "Bucketize")
_STAYING = ("Placeholder", "PyFunc", "Switch", "Enter", "MatMul", "Conv", "Einsum", "ReadFile")
_LEAST_OPS = 40
_LARGEST_CONSTANT = 1024
_VALUES_AHEAD, _MOST_BATCHES_AHEAD = 1 << 20, 32
"""Enough to bridge the refill of a shuffle buffer at the end of an epoch."""


def rewrite(copy: GraphCopy) -> int:
    """Extends the pipeline of each read that a training step follows with feature columns."""
    if not copy.step.trains:
        return 0
    count = 0
    for read in copy.ops(iterators.READ):
        ops = _of_the_batch(copy, read) if _may_run_ahead(copy, read) else []
        if len(ops) >= _LEAST_OPS and any(op_types.has_word(x.type, _OF_COLUMNS) for x in ops):
            _move(copy, read, ops)
            count += 1
    return count


def _may_run_ahead(copy: GraphCopy, read: tf.Operation) -> bool:
    """Returns whether this is the only read of one pipeline, which depends on nothing else."""
    iterator, ends = read.inputs[0], iterators.last_stages(read)
    return (
        pipelines.is_private(iterator)
        and len(ends) == 1
        and (ends[0].type != "OneShotIterator" or pipelines.has_small_factory(ends[0]))
        and all(op is read or _stands_beside(copy, op) for op in _reads(iterator))
        and not any(op.control_inputs for op in iterator.consumers())
        and not copy.step.regions[read]
        and iterators.is_independent(read)
        and not read_ahead.calls_python(ends[0])
    )


def _reads(iterator: tf.Tensor) -> list[tf.Operation]:
    return [op for op in iterator.consumers() if op.type.startswith(iterators.READ)]


def _stands_beside(copy: GraphCopy, read: tf.Operation) -> bool:
    """Returns whether it is the unused read to which `direct_reads` connects a small step."""
    is_unused = read not in copy.live and not any(each.consumers() for each in read.outputs)
    return read.type == "IteratorGetNextSync" and is_unused


def _of_the_batch(copy: GraphCopy, read: tf.Operation) -> list[tf.Operation]:
    """Returns the ops whose results follow from the batch and from constants.

    Only those count that the updates need. A summary, for one, is not made for every batch.
    """
    updates = [op for op in copy.live if op_types.has_word(op.type, ("Apply", "Assign"))]
    needed, constant, varying = set(graphs.ops_behind(updates)), _filled_tables(copy), {read}
    for op in copy.live:
        sources = set(graphs.sources(op))
        if not (op in needed and _can_move(op)):
            continue
        if sources <= constant:
            constant.add(op)
        elif sources - varying <= constant:
            varying.add(op)
    return [op for op in copy.live if op in varying and op is not read]


def _filled_tables(copy: GraphCopy) -> set[tf.Operation]:
    """Returns the tables that are filled before the first read, and then never change.

    Any op with such a table's `shared_name` opens it.
    """
    fillers = copy.original.get_collection(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS)
    names = {each.op.name for filler in fillers for each in graphs.op_of(filler).inputs}
    return {op for op in copy.ops("HashTableV2") if op.name in names and op.get_attr("shared_name")}


def _can_move(op: tf.Operation) -> bool:
    signature = graphs.op_def(op.type)
    if op.control_inputs or signature is None:
        return False
    if op.type == "Const":
        return bool(op.outputs[0].shape.num_elements() <= _LARGEST_CONSTANT)
    return op.type in _TABLE_READS or (
        not signature.is_stateful
        and not op_types.has_word(op.type, _STAYING)
        and not any("func" in each.type for each in signature.attr)
        and all(each.dtype not in (tf.variant, tf.resource) for each in op.outputs)
    )


def _move(copy: GraphCopy, read: tf.Operation, ops: list[tf.Operation]) -> None:
    """Reads from another iterator, whose batches come with the results of these ops."""
    members = set(ops)
    results = [each for op in ops for each in op.outputs if copy.is_used(each, members)]
    element = [*read.outputs, *results]
    fitting = _VALUES_AHEAD // max(sum(map(Sizes(copy.step).estimate, element)), 1)

    def extended(dataset: tf.Tensor) -> tf.Tensor:
        mapped = _with_results(dataset, read, results)
        return read_ahead.prefetched(mapped, min(max(fitting, 2), _MOST_BATCHES_AHEAD))

    with copy.replacing(read, for_good=True):
        handle = _other_iterator(copy, read.inputs[0], extended, element)
        # The pipeline has its own threads, so the step can wait for it without a helper.
        values = tf.raw_ops.IteratorGetNextSync(iterator=handle, **building.element_of(handle.op))
        for op in _reads(read.inputs[0]):
            for old, new in zip(op.outputs, values, strict=False):
                copy.replace(old, new)
    with copy.replacing(read, ignoring=[copy.current(each.name) for each in read.outputs]):
        for old, new in zip(results, values[len(read.outputs) :], strict=True):
            copy.replace(old, new)


def _other_iterator(
    copy: GraphCopy,
    iterator: tf.Tensor,
    change: Callable[[tf.Tensor], tf.Tensor],
    element: list[tf.Tensor],
) -> tf.Tensor:
    """Builds an iterator over the changed pipeline, which starts in the place of the old one."""
    maker, attributes = patterns.origin(iterator).op, building.element_attributes(element)
    if maker.type == "OneShotIterator":
        factory = pipelines.changed_factory(maker, change)
        return building.copy_op(maker, [], dataset_factory=factory, **attributes)[0]
    (start,) = (op for op in iterator.consumers() if op.type == "MakeIterator")
    (handle,) = building.copy_op(maker, [], **attributes)
    new_start = tf.raw_ops.MakeIterator(dataset=change(start.inputs[0]), iterator=handle)
    copy.replace_ops([start], [new_start])
    return handle


def _with_results(dataset: tf.Tensor, read: tf.Operation, results: list[tf.Tensor]) -> tf.Tensor:
    """Adds a map that appends to each batch what these tensors are for it."""
    needed = set(graphs.ops_until([each.op for each in results], lambda op: op is read))
    ops = [op for op in Step(results).ops if op in needed]

    def prepare_features(*batch: tf.Tensor) -> list[tf.Tensor]:
        values = {old.name: new for old, new in zip(read.outputs, batch, strict=True)}
        for op in ops:
            inputs = [values[each.name] for each in op.inputs]
            with tf.name_scope(f"{op.name}/{SCOPE}/"):
                built = patterns.build(op.type, inputs, patterns.attributes(op))
            values |= {old.name: new for old, new in zip(op.outputs, built, strict=True)}
        return [*batch, *(values[each.name] for each in results)]

    specs = [tf.TensorSpec(each.shape, each.dtype) for each in read.outputs]
    element = [*read.outputs, *results]
    return tf.raw_ops.MapDataset(
        input_dataset=dataset,
        other_arguments=[],
        f=building.define(building.trace(prepare_features, specs)),
        output_types=[each.dtype for each in element],
        output_shapes=[each.shape for each in element],
        preserve_cardinality=True,
    )
