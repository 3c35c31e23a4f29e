"""Moves the work that needs only the batch into the input pipeline, which runs ahead of the step.

Feature columns hash, look up and cross their values in many small ops, which a small step runs one
after another. None of them depends on a weight, so another core can do that for the next batch. The
pipeline still gives the batch itself too, for hooks and for a run that feeds a part of it.
"""

from typing import Any

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import SCOPE, GraphCopy
from estimator_kit.compat.graph_optimizer.inputs import building, pipelines, read_ahead
from estimator_kit.compat.graph_optimizer.sizes import Sizes
from estimator_kit.compat.speed import iterators
from estimator_kit.contract import op_types

_TABLE = "HashTableV2"
"""Once it is filled, it never changes."""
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
    """Returns whether this is the only read of a pipeline that depends on nothing else."""
    iterator = read.inputs[0]
    starts = [op for op in iterator.consumers() if op.type == "MakeIterator"]
    return (
        pipelines.is_private(iterator)
        and len(starts) == 1
        and all(op is read or not _is_in_use(copy, op) for op in _reads(iterator))
        and not (read.control_inputs or starts[0].control_inputs or copy.step.regions[read])
        and iterators.is_independent(read)
        and not read_ahead.calls_python(iterators.last_stages(read)[0])
    )


def _reads(iterator: tf.Tensor) -> list[tf.Operation]:
    return [op for op in iterator.consumers() if op.type.startswith(iterators.READ)]


def _is_in_use(copy: GraphCopy, read: tf.Operation) -> bool:
    """Returns whether a read is more than the direct one that stands beside the step's."""
    is_beside = read.type == "IteratorGetNextSync" and read not in copy.live
    return not is_beside or any(each.consumers() for each in read.outputs)


def _of_the_batch(copy: GraphCopy, read: tf.Operation) -> list[tf.Operation]:
    """Returns the ops whose results follow from the batch and from constants. Inputs come first."""
    known, varying = {read}, {read: None}
    for op in copy.live:
        if _can_move(op) and known.issuperset(graphs.sources(op)):
            known.add(op)
            if any(each in varying for each in graphs.sources(op)):
                varying[op] = None
    return list(varying)[1:]


def _can_move(op: tf.Operation) -> bool:
    if op.type == _TABLE or op.type in _TABLE_READS:
        return not op.control_inputs
    if op.type == "Const" and op.outputs[0].shape.num_elements() > _LARGEST_CONSTANT:
        return False
    signature = graphs.op_def(op.type)
    return (
        signature is not None
        and not (signature.is_stateful or op.control_inputs)
        and not op_types.has_word(op.type, _STAYING)
        and not any("func" in each.type for each in signature.attr)
        and all(each.dtype not in (tf.variant, tf.resource) for each in op.outputs)
    )


def _move(copy: GraphCopy, read: tf.Operation, ops: list[tf.Operation]) -> None:
    """Reads from another iterator, whose batches come with the results of these ops."""
    members, iterator = set(ops), read.inputs[0]
    results = [each for op in ops for each in op.outputs if copy.is_used(each, members)]
    (start,) = (op for op in iterator.consumers() if op.type == "MakeIterator")
    specs = [tf.TensorSpec(each.shape, each.dtype) for each in (*read.outputs, *results)]
    element = {"output_types": [x.dtype for x in specs], "output_shapes": [x.shape for x in specs]}
    ahead = _VALUES_AHEAD // max(sum(map(Sizes(copy.step).estimate, (*read.outputs, *results))), 1)
    with copy.replacing(read, for_good=True):
        dataset = _extended(start.inputs[0], read, results, element)
        dataset = read_ahead.prefetched(dataset, min(max(ahead, 2), _MOST_BATCHES_AHEAD))
        (handle,) = building.copy_op(iterator.op, [], **building.element_attributes(specs))
        copy.replace_ops([start], [tf.raw_ops.MakeIterator(dataset=dataset, iterator=handle)])
        # The pipeline has its own threads, so the step can wait for it without a helper.
        values = tf.raw_ops.IteratorGetNextSync(iterator=handle, **element)
        for op in _reads(iterator):
            for old, new in zip(op.outputs, values, strict=False):
                # Unlike a feed of a read's own result, one of this undoes the replacement below.
                copy.replace(old, tf.identity(new))
    with copy.replacing(read):
        for old, new in zip(results, values[len(read.outputs) :], strict=True):
            copy.replace(old, new)


def _extended(
    dataset: tf.Tensor, read: tf.Operation, results: list[tf.Tensor], element: dict[str, Any]
) -> tf.Tensor:
    def prepare_features(*batch: tf.Tensor) -> list[tf.Tensor]:
        values = {old.name: new for old, new in zip(read.outputs, batch, strict=True)}

        def value_of(tensor: tf.Tensor) -> tf.Tensor:
            op = tensor.op
            if op.type == _TABLE:
                return tf.compat.v1.get_default_graph().capture(tensor)
            if tensor.name not in values:
                inputs = [value_of(each) for each in op.inputs]
                with tf.name_scope(f"{op.name}/{SCOPE}/"):
                    built = patterns.build(op.type, inputs, patterns.attributes(op))
                values.update({old.name: new for old, new in zip(op.outputs, built, strict=True)})
            return values[tensor.name]

        return [*batch, *map(value_of, results)]

    function = building.trace(
        prepare_features, [tf.TensorSpec(x.shape, x.dtype) for x in read.outputs]
    )
    return tf.raw_ops.MapDataset(
        input_dataset=dataset,
        other_arguments=function.external_captures,
        f=building.define(function),
        preserve_cardinality=True,
        **element,
    )
