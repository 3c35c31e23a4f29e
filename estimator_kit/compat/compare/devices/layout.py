"""How TPUEstimator deals the batches of an input out to a TPU's cores."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import tpu_arguments
from ..calls import stand_ins


class Layout:
    """The sizes of one call on a TPU. It also serves the reference as `params["context"]`.

    A comparison reads the first host's input only, and takes every host's batches from it.
    """

    current_host = 0
    device_assignment = None

    def __init__(self, estimator: Any, mode: str, cores: int, hosts: int) -> None:
        arguments = tpu_arguments.recorded(estimator)
        config = estimator.config.tpu_config
        kinds = stand_ins.estimator_api().tpu.InputPipelineConfig
        kind = config.per_host_input_for_training
        self.replicas = self.num_replicas = cores // (config.num_cores_per_replica or 1)
        self.num_hosts = hosts
        self.num_of_replicas_per_host = self.replicas // hosts
        batch_size = arguments[tpu_arguments.BATCH_SIZES[mode]]
        if not batch_size or batch_size % self.replicas:
            name = tpu_arguments.BATCH_SIZES[mode]
            raise ValueError(f"{name} is {batch_size}, which {self.replicas} cores cannot share.")
        is_for_each_core = kind == kinds.PER_SHARD_V1 and mode == "train"
        self.core_batch_size = batch_size // self.replicas
        # How often TPUEstimator calls the input_fn, the batches that it takes for a step in all,
        # and into how many parts it splits each.
        if kind == kinds.BROADCAST:
            is_sliced = config.eval_training_input_configuration == kinds.SLICED
            self.inputs, self.batches_per_step = 1, 1
            self.parts = self.replicas if is_sliced else 1
            self.core_batch_size = batch_size // self.parts
        elif kind == kinds.PER_HOST_V2 or is_for_each_core:
            self.inputs = self.replicas if is_for_each_core else hosts
            self.batches_per_step, self.parts = self.replicas, 1
        else:
            self.inputs, self.batches_per_step = hosts, hosts
            self.parts = self.num_of_replicas_per_host
        self.input_batch_size = self.core_batch_size * self.parts
        self._axes = None if kind == kinds.BROADCAST else arguments["batch_axis"]

    def current_input_fn_deployment(self) -> tuple[str, int, int, int]:
        """Answers as a TPUContext does for the first call of an input_fn."""
        return "/device:CPU:0", 0, self.inputs, self.replicas // self.inputs

    def axis_of(self, index: int) -> int:
        """Returns the batch axis of the input's tensor at this position."""
        return self._axes[index] if self._axes and self.parts > 1 else 0

    def for_each_core(self, batches: list[list[Any]]) -> list[list[Any]]:
        """Returns each core's arrays, given those of each batch of a step."""
        if self.parts == 1:
            return batches * (self.replicas // len(batches))
        cores: list[list[Any]] = []
        for batch in batches:
            parts = [np.split(x, self.parts, self.axis_of(index)) for index, x in enumerate(batch)]
            cores += map(list, zip(*parts))
        return cores
