"""Checks that each gradient is averaged over the replicas, once."""

import math
from collections.abc import Iterator

from estimator_kit.checking.report import Finding
from estimator_kit.checking.rules.dataflow import Dataflow, is_scalar
from estimator_kit.contract.wording import listing
from estimator_kit.tpu import nodes as nd

_DIVISIONS = ("RealDiv", "Div", "DivNoNan")


def find(flow: Dataflow, cores: int, batch_size: int) -> Iterator[Finding]:
    """Yields findings for gradients that are not summed, summed twice, or never divided."""
    if unreduced := [name for name in flow.trained if name in flow.per_replica]:
        yield Finding(
            "gradient-not-reduced",
            f"Each replica updates {listing(unreduced, 3)} by its own gradient, and only replica "
            f"0's result is kept. The model would learn from 1/{cores} of each batch.",
            "Wrap the optimizer in tf.compat.v1.tpu.CrossShardOptimizer.",
            flow.origin(flow.writers[unreduced[0]]),
        )
    updates = flow.ancestors(x for name in flow.trained for x in flow.writers[name])
    sums = (updates & flow.of_kind("CrossReplicaSum")) - flow.forward_pass
    if again := sorted(name for name in sums if _is_a_second_sum(flow, name, sums)):
        yield Finding(
            "gradient-reduced-twice",
            "Gradients that are already the same on every replica are summed across them again.",
            "Use CrossShardOptimizer once, or cross_replica_sum, and not both.",
            flow.origin(again),
        )
    elif sums and not unreduced and not _averages(flow, sums, updates, cores, batch_size):
        yield Finding(
            "gradient-summed",
            "The replicas' gradients seem to be added up and never divided. If the loss is a "
            f"mean, they are {cores} times those of one device.",
            "Take them from CrossShardOptimizer's minimize or compute_gradients, which divide the "
            "loss by the number of replicas. Its apply_gradients alone does not.",
            flow.origin(sorted(sums)),
            "warning",
        )


def _is_a_second_sum(flow: Dataflow, name: str, sums: set[str]) -> bool:
    """Returns whether a sum's input is the same on all replicas, and comes from another sum."""
    summand = nd.producer(flow.nodes[name].input[0])
    if summand in flow.per_replica:
        return False
    seen = set()
    pending = [summand]
    while pending:
        earlier = pending.pop()
        if earlier in sums:
            return True
        if earlier in flow.nodes and earlier not in seen and earlier not in flow.forward_pass:
            seen.add(earlier)
            pending += map(nd.producer, nd.data_inputs(flow.nodes[earlier]))
    return False


def _averages(flow: Dataflow, sums: set[str], updates: set[str], cores: int, batch: int) -> bool:
    """Returns whether the step divides by the replicas, the global batch or a global count.

    Only a division of the loss or of a whole gradient counts, as a layer may have one by chance.
    """
    before = flow.ancestors_through_accumulators(sums)
    gradients = {flow.source(flow.nodes[name].input[0]).name for name in sums}
    for name in (updates | before) & flow.of_kind("Mul", *_DIVISIONS):
        node = flow.nodes[name]
        is_on_the_loss = name in before and is_scalar(node)
        takes_a_sum = any(flow.source(each).name in sums for each in node.input[:2])
        is_after_the_sums = name not in before and (takes_a_sum or not is_scalar(node))
        if not (is_on_the_loss or name in gradients or is_after_the_sums):
            continue
        divisors = _constant_divisors(flow, node)
        if any(math.isclose(x, y, rel_tol=1e-5) for x in divisors for y in (cores, batch)):
            # tf.losses divides by a core's own batch, which may equal the number of cores.
            is_own_batch = node.op == "DivNoNan" and batch == cores * cores and divisors == [cores]
            if not is_own_batch:
                return True
        elif is_on_the_loss and node.op in _DIVISIONS and _is_global(flow, node.input[1]):
            return True
    return False


def _constant_divisors(flow: Dataflow, node: nd.Node) -> list[float]:
    """Returns the constants that a division divides by, or the inverses of a product's."""
    if node.op == "Mul":
        return [1 / factor for factor in map(flow.number, node.input[:2]) if factor]
    divisor = flow.number(node.input[1])
    return [divisor] if divisor else []


def _is_global(flow: Dataflow, divisor: str) -> bool:
    """Returns whether a value comes from a sum over all replicas, as a count of tokens does."""
    ancestors = flow.ancestors([divisor])
    is_shared = nd.producer(divisor) not in flow.per_replica
    return is_shared and any(flow.nodes[name].op == "CrossReplicaSum" for name in ancestors)
