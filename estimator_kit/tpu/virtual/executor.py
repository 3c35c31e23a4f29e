"""Runs a TPU graph with all of its replicas written out as ordinary ops."""

from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.tpu import addresses
from estimator_kit.tpu import inference, inline, partitions
from estimator_kit.tpu.embeddings.rewrite import Embeddings
from estimator_kit.tpu.host import rewrite
from estimator_kit.tpu.host.executor import HostExecutor
from estimator_kit.tpu.virtual.replicas import COPY_SUFFIX, Replication
from estimator_kit.tpu.virtual.variables import DivergenceCheck


class VirtualExecutor(HostExecutor):
    """Serves one session on `virtual://`, and checks after each launch for diverged replicas."""

    _checks: list[DivergenceCheck]

    @override
    def run(self, request: addresses.RunRequest) -> list[Any]:
        plan = self._plan(request)
        values = self._run(plan, request)
        for check in self._checks:
            if check.launch in plan.involved and not self._said_diverged:
                self._report_divergence(self._diverged(check))
        return values

    @override
    def _rewrite(self) -> rewrite.Rewritten:
        graph_def, layout = self._graph.as_graph_def(), self._layout
        inference.call_on_the_host(graph_def)
        nodes, programs = rewrite.split(inline.flatten(graph_def))
        embeddings = Embeddings(nodes, programs)
        for each in programs:
            partitions.join(each)
            embeddings.look_up_within(each.nodes)
        trainable = {each.op.name for each in self._graph.get_collection("trainable_variables")}
        checks = [
            Replication(each, nodes, layout, embeddings).apply(trainable) for each in programs
        ]
        self._checks = list(filter(None, checks))
        return rewrite.finish(nodes, graph_def, layout, self._capacities)

    @override
    def _message_of(self, error: tf.errors.OpError) -> str:
        copy = COPY_SUFFIX.search(error.message)
        message = COPY_SUFFIX.sub("", error.message)
        return f"On replica {copy[1]}: {message}" if copy else message

    def _diverged(self, check: DivergenceCheck) -> list[str]:
        """Returns the variables in which the replicas differed at the end of the last launch."""
        try:
            flags = self._session.run(self._mirror.tensor(check.flags))
        except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError):
            return []  # The launch is in a branch that has not been taken yet.
        return [name for name, differs in zip(check.names, flags, strict=True) if differs]
