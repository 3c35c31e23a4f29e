"""Keeps TPU embeddings on the host, which looks them up before each step and updates them after."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.embeddings.rewrite import Embeddings
from estimator_kit.tpu.host import feeds
from estimator_kit.tpu.pjrt import ports
from estimator_kit.tpu.pjrt.host_work import RunOnHost
from estimator_kit.tpu.pjrt.hosts import Hosts

_UPDATE = "pjrt/tables/update"


class Tables:
    def __init__(self, host: nd.Nodes, embeddings: Embeddings, hosts: Hosts, sent: int) -> None:
        """Adds its nodes. `sent` counts a replica's gradients and learning rates."""
        features = len(embeddings.dtypes) // 3
        self._activations: list[list[str]] = [[] for _ in range(features)]
        self._batches: list[list[str]] = []
        self._fed: list[list[str]] = []
        self._ids: list[list[Any]] = []
        self._hosts, self._variables = hosts, embeddings.variables if hosts.pod else []
        for variable in self._variables:
            ports.add_access(host, variable)
        for replica in hosts.own if features else ():
            name = f"pjrt/tables/replica_{replica}"
            self._batches.append(embeddings.add_lookup(host, name, []))
            feeds.assign_core(host[nd.producer(self._batches[-1][0])], hosts.cores[replica][0])
            for port, of_a_feature in enumerate(self._activations):
                of_a_feature.append(nd.output(name, port))
        if sent:
            dtypes = list(enumerate([tf.float32] * sent + embeddings.dtypes))
            self._fed = [
                [nd.add(host, "Placeholder", f"{_UPDATE}_{r}_{i}", dtype=x) for i, x in dtypes]
                for r in range(len(hosts.cores))
            ]
            embeddings.add_update(host, _UPDATE, self._fed, [])

    def agree(self, run: RunOnHost) -> None:
        """Each host of a pod has all tables. They begin as the first's, and get every update."""
        while self._variables:
            name = self._variables.pop().name
            (value,) = self._hosts.share(run([ports.read(name)], (), {}))
            run((), [ports.store(name)], {ports.value_for(name): value})

    def look_up(self, run: RunOnHost, steps: int) -> list[list[Any]]:
        """Returns, for each step, every feature's activations on each replica in turn."""
        found = []
        for _ in range(steps if self._batches else 0):
            wanted = [name for group in (*self._activations, *self._batches) for name in group]
            values = iter(run(wanted, (), {}))
            found.append([next(values) for group in self._activations for _ in group])
            self._ids = [[next(values) for _ in batch] for batch in self._batches]
        return found

    def update(self, run: RunOnHost, sent: Sequence[Sequence[Any]]) -> None:
        """Takes what each replica sends for the step that was looked up last."""
        everyones = zip(sent, self._hosts.by_replica(self._ids), strict=True)
        values = (value for own, ids in everyones for value in (*own, *ids))
        run((), [_UPDATE], dict(zip((x for each in self._fed for x in each), values, strict=True)))
