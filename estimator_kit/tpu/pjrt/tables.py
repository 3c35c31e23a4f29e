"""Drives TPU embeddings under `pjrt://`: the host looks up before a step, and updates after it."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.embeddings.lookups import Entries
from estimator_kit.tpu.embeddings.rewrite import Embeddings
from estimator_kit.tpu.host import feeds
from estimator_kit.tpu.pjrt import ports
from estimator_kit.tpu.pjrt.host_work import RunOnHost
from estimator_kit.tpu.pjrt.hosts import Hosts

_UPDATE = "pjrt/tables/update"


class Tables:
    """The nodes of the host's graph that look up and update embeddings, and their runs.

    Without embeddings, it adds no nodes and runs nothing.
    """

    def __init__(self, host: nd.Nodes, embeddings: Embeddings, hosts: Hosts, sent: int) -> None:
        """Adds its nodes. `sent` counts a replica's gradients and learning rates."""
        features = len(embeddings.dtypes) // len(Entries._fields)
        self._activations: list[list[str]] = [[] for _ in range(features)]
        self._batches: list[list[str]] = []
        self._fed: list[list[str]] = []
        self._ids: list[list[Any]] = []
        self._hosts = hosts
        self._unshared = embeddings.variables if hosts.pod else []
        for variable in self._unshared:
            ports.add_access(host, variable)
        if features:
            for replica in hosts.own:
                self._add_lookup(host, embeddings, replica)
        if sent:
            dtypes = list(enumerate([tf.float32] * sent + embeddings.dtypes))
            self._fed = [
                [nd.add(host, "Placeholder", f"{_UPDATE}_{r}_{i}", dtype=x) for i, x in dtypes]
                for r in range(len(hosts.cores))
            ]
            embeddings.add_update(host, _UPDATE, self._fed, [])

    def _add_lookup(self, host: nd.Nodes, embeddings: Embeddings, replica: int) -> None:
        name = f"pjrt/tables/replica_{replica}"
        batch = embeddings.add_lookup(host, name, [])
        self._batches.append(batch)
        feeds.assign_core(host[nd.producer(batch[0])], self._hosts.cores[replica][0])
        for port, of_a_feature in enumerate(self._activations):
            of_a_feature.append(nd.output(name, port))

    def share_initial_values(self, run: RunOnHost) -> None:
        """Gives every host of a pod the first one's tables, once. All then make every update."""
        while self._unshared:
            name = self._unshared.pop().name
            (value,) = self._hosts.share(run([ports.read(name)], (), {}))
            run((), [ports.store(name)], {ports.value_for(name): value})

    def look_up(self, run: RunOnHost, steps: int) -> list[list[Any]]:
        """Returns, for each step, every feature's activations on each replica in turn."""
        if not self._batches:
            return []
        wanted = [name for group in (*self._activations, *self._batches) for name in group]
        found = []
        for _ in range(steps):
            values = iter(run(wanted, (), {}))
            found.append([next(values) for group in self._activations for _ in group])
            self._ids = [[next(values) for _ in batch] for batch in self._batches]
        return found

    def update(self, run: RunOnHost, sent: Sequence[Sequence[Any]]) -> None:
        """Applies each replica's gradients to the rows that were looked up last."""
        values: dict[str, Any] = {}
        all_ids = self._hosts.by_replica(self._ids)
        for placeholders, gradients, ids in zip(self._fed, sent, all_ids, strict=True):
            values.update(zip(placeholders, [*gradients, *ids], strict=True))
        run((), [_UPDATE], values)
