"""What `virtual://` addresses resolve to."""

from typing import Any

import tensorflow as tf

from estimator_kit.tpu.host.layout import CoreLayout
from estimator_kit.tpu.virtual.executor import VirtualExecutor


class VirtualTPU:
    pod = None

    def __init__(self, address: str) -> None:
        self._layout = CoreLayout.parse(address)
        self.hosts = self._layout.hosts
        self.cores_per_host = self._layout.cores_per_host

    def open(self, graph: tf.Graph, config: Any) -> VirtualExecutor:
        return VirtualExecutor(graph, config, self._layout.on_this_machine())
