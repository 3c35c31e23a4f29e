"""The GPU types that can be rented, and how to describe each to XLA. Imports no TensorFlow.

The figures are from NVIDIA's data sheets and its table of compute capabilities. The A100, H100 and
H200 are the SXM boards.
"""

import os
import re
from typing import NamedTuple

from estimator_kit.contract.errors import UsageError

FRACTION_VARIABLE = "XLA_CLIENT_MEM_FRACTION"

_USUAL_FRACTION = 0.75  # What JAX takes of a GPU's memory.
_PER_HOST = 8
_MOST = 2048


class _Model(NamedTuple):
    capability: tuple[int, int]
    multiprocessors: int
    cores_per_multiprocessor: int
    threads_per_multiprocessor: int
    shared_kib: int
    """A multiprocessor's shared memory."""
    shared_kib_per_block: int
    clock_ghz: float
    l2_mib: int
    bandwidth_gb: int
    memory_gib: float
    """What CUDA reports, which is less than the data sheet's size."""


_MODELS = {
    "t4": _Model((7, 5), 40, 64, 1024, 64, 64, 1.59, 4, 320, 14.56),
    "l4": _Model((8, 9), 58, 128, 1536, 100, 99, 2.04, 48, 300, 21.95),
    "a100-40gb": _Model((8, 0), 108, 64, 2048, 164, 163, 1.41, 40, 1555, 39.39),
    "a100-80gb": _Model((8, 0), 108, 64, 2048, 164, 163, 1.41, 40, 2039, 79.25),
    "h100": _Model((9, 0), 132, 128, 2048, 228, 227, 1.98, 50, 3352, 79.11),
    "h200": _Model((9, 0), 132, 128, 2048, 228, 227, 1.98, 50, 4800, 139.7),
}
_OTHER_NAMES = {"a100": "a100-40gb", "h100-80gb": "h100", "h200-141gb": "h200"}


class GpuType(NamedTuple):
    """A number of GPUs of one model, such as h100-8. A host has up to eight."""

    name: str
    cores: int
    """The GPUs, each of which takes the place of a TPU's core."""
    hosts: int
    model: _Model

    @classmethod
    def parse(cls, text: str) -> "GpuType":
        """Returns the type of that name. Without a number, it is one GPU.

        Raises UsageError, with the valid ones, if there is none.
        """
        pattern = r"(?:nvidia-)?(?:tesla-)?(([a-z0-9]+)(?:-[0-9]+gb)?)(?:-([0-9]{1,5}))?"
        match = re.fullmatch(pattern, text.strip().lower())
        model = _OTHER_NAMES.get(match[1], match[1]) if match else ""
        if not match or model not in _MODELS:
            raise UsageError(
                f"{text!r} is not a GPU type. Give one of {', '.join(_MODELS)} and their number, "
                "as in h100-8. A TPU goes to --tpu-type."
            )
        count = int(match[3] or 1)
        if f"{match[1]}-{count}gb" in _MODELS | _OTHER_NAMES:
            raise UsageError(
                f"In {text!r}, {count} could be the memory or the number of GPUs. Give both, as in "
                f"{match[1]}-{count}gb-8."
            )
        if not 1 <= count <= _MOST or (count > _PER_HOST and count % _PER_HOST):
            raise UsageError(
                f"There is no {match[1]}-{count} to check. Use 1 to {_PER_HOST} GPUs for one host, "
                f"or a multiple of {_PER_HOST} up to {_MOST}."
            )
        return cls(f"{match[1]}-{count}", count, max(1, count // _PER_HOST), _MODELS[model])

    @property
    def platform(self) -> str:
        """JAX's name for this kind of device."""
        return "gpu"

    @property
    def hbm_bytes(self) -> int:
        """The memory of one GPU."""
        return round(self.model.memory_gib * 2**30)

    @property
    def usable_bytes(self) -> int:
        """The share of that which JAX would take in this environment."""
        names = (FRACTION_VARIABLE, "XLA_PYTHON_CLIENT_MEM_FRACTION")
        name = next((each for each in names if os.environ.get(each)), None)
        try:
            fraction = float(os.environ[name]) if name else _USUAL_FRACTION
        except ValueError:
            fraction = 0
        if not fraction > 0:
            raise UsageError(f"{name} must be a number above 0, such as 0.9.")
        return round(self.hbm_bytes * min(fraction, 1))

    @property
    def topology(self) -> str:
        """Its partitions, hosts and GPUs per host, as XLA writes them. A host is a partition."""
        return f"{self.hosts}x1x{self.cores // self.hosts}"

    @property
    def target_config(self) -> str:
        """The description of one GPU, as the text of XLA's GpuTargetConfigProto."""
        model = self.model
        major, minor = model.capability
        return f"""
            platform_name: "CUDA"
            dnn_version_info {{ major: 9 minor: 10 }}
            gpu_device_info {{
                cuda_compute_capability {{ major: {major} minor: {minor} }}
                core_count: {model.multiprocessors}
                fpus_per_core: {model.cores_per_multiprocessor}
                clock_rate_ghz: {model.clock_ghz}
                device_memory_size: {self.hbm_bytes}
                memory_bandwidth: {model.bandwidth_gb * 10**9}
                l2_cache_size: {model.l2_mib << 20}
                shared_memory_per_core: {model.shared_kib << 10}
                shared_memory_per_block_optin: {model.shared_kib_per_block << 10}
                threads_per_core_limit: {model.threads_per_multiprocessor}
                {_OF_EVERY_MODEL}
            }}"""


_OF_EVERY_MODEL = """
    threads_per_warp: 32 threads_per_block_limit: 1024
    thread_dim_limit_x: 1024 thread_dim_limit_y: 1024 thread_dim_limit_z: 64
    block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
    shared_memory_per_block: 49152 registers_per_core_limit: 65536 registers_per_block_limit: 65536
    driver_version: "12.9.0" runtime_version: "12.9.0" compile_time_toolkit_version: "12.9.0"
"""
