"""Keeps TPU embeddings on the host, which looks them up before each step and updates them after."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.embeddings.rewrite import Embeddings
from estimator_kit.tpu.host import feeds
from estimator_kit.tpu.pjrt.host_work import RunOnHost

_UPDATE = "pjrt/tables/update"


class Tables:
    def __init__(
        self, host: nd.Nodes, embeddings: Embeddings, cores: Sequence[int], sent: int
    ) -> None:
        """Adds its nodes. `sent` counts a replica's gradients and learning rates."""
        features = len(embeddings.dtypes) // 3
        self._activations: list[list[str]] = [[] for _ in range(features)]
        self._batches: list[list[str]] = []
        self._fed: list[list[str]] = []
        self._ids: list[list[Any]] = []
        for core in cores if features else ():
            name = f"pjrt/tables/core_{core}"
            self._batches.append(embeddings.add_lookup(host, name, []))
            feeds.assign_core(host[nd.producer(self._batches[-1][0])], core)
            for port, of_a_feature in enumerate(self._activations):
                of_a_feature.append(nd.output(name, port))
            dtypes = enumerate([tf.float32] * sent + embeddings.dtypes)
            self._fed.append(
                [nd.add(host, "Placeholder", f"{name}/{i}", dtype=x) for i, x in dtypes]
            )
        if sent:
            embeddings.add_update(host, _UPDATE, self._fed, [])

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
        values = (value for own, ids in zip(sent, self._ids, strict=True) for value in (*own, *ids))
        run((), [_UPDATE], dict(zip((x for each in self._fed for x in each), values, strict=True)))
