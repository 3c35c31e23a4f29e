"""What `virtual://` addresses resolve to."""

from typing import Any

import tensorflow as tf

from estimator_kit.tpu.host.layout import CoreLayout
from estimator_kit.tpu.virtual.executor import VirtualExecutor


class VirtualTPU:
    """The `Backend` of a `virtual://` address. All of its hosts are this one process."""

    pod = None

    def __init__(self, address: str) -> None:
        self._layout = CoreLayout.parse(address)
        self.hosts = self._layout.hosts
        self.cores_per_host = self._layout.cores_per_host

    def open(self, graph: tf.Graph, config: Any) -> VirtualExecutor:
        """Returns an executor for one session of the graph."""
        return VirtualExecutor(graph, config, self._layout.on_this_machine())
