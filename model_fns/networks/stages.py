"""A network in consecutive parts, spread over the devices of one machine."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.lists import split_commas
from model_fns.replicas import on_tpu


@dataclasses.dataclass(frozen=True)
class Stages:
    """A network as a list of networks, each of which takes what the one before returns.

    Args:
        devices: these share the stages evenly and in order, with their weights and gradients. The
            default is `params["stage_devices"]`, or else all GPUs. A replica of a TPU or a
            strategy runs all.
    """

    stages: Sequence[Any]
    devices: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not self.stages:
            raise UsageError("Give at least one stage.")

    def placed(self, params: Any) -> Iterator[tuple[Any, contextlib.AbstractContextManager[Any]]]:
        """Yields each stage, with a context manager that puts its ops on its device."""
        devices = self._devices(params)[: len(self.stages)]
        for index, stage in enumerate(self.stages):
            device = devices[index * len(devices) // len(self.stages)] if devices else None
            yield stage, tf.device(device) if device else contextlib.nullcontext()

    def _devices(self, params: Any) -> list[str]:
        given = self.devices or params.get("stage_devices")
        if given and tf.distribute.has_strategy():
            raise UsageError("A strategy runs all stages on each device. Give --strategy=none.")
        if on_tpu(params) or tf.distribute.has_strategy():
            return []
        gpus = len(tf.config.get_visible_devices("GPU"))
        if not given:
            return [f"/gpu:{index}" for index in range(gpus)]
        names = split_commas(given) if isinstance(given, str) else given
        return [_checked(name.strip(), gpus) for name in names]


def as_stages(network: Stages | list[Any]) -> Stages:
    """Returns the network as `Stages`. A plain list gets the default devices."""
    return network if isinstance(network, Stages) else Stages(network)


def _checked(name: str, gpus: int) -> str:
    """Returns a device's name, or raises UsageError if this machine has no such device.

    Estimator's soft placement would put the stage anywhere, and say nothing.
    """
    with contextlib.suppress(ValueError):
        spec = tf.DeviceSpec.from_string(name)
        is_present_gpu = spec.device_type == "GPU" and (spec.device_index or 0) < gpus
        if spec.device_type == "CPU" or is_present_gpu:
            return name
    choices = ", ".join(["cpu:N", *(f"gpu:{index}" for index in range(gpus))])
    raise UsageError(f"There is no device {name!r} for a stage. Use {choices}.")
