"""The process that loads a TPU's or a GPU's compiler. Imports no TensorFlow.

Takes the platform and a type. For each pickled Computation on its input, it prints a line of JSON.
"""

import contextlib
import fcntl
import json
import os
import pickle
import sys
import time
from typing import Any, TextIO

from estimator_kit.tpu.xla.computation import Computation
from estimator_kit.tpu.xla.gpu_types import GpuType
from estimator_kit.tpu.xla.tpu_types import TpuType

LOCK = "/tmp/libtpu_lockfile"


def main(platform: str, type_name: str) -> None:
    """Answers until the input ends, and then ends the process."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # The libraries' own lines must not pass for answers.
    if platform == "gpu":
        _serve(_gpu_devices(GpuType.parse(type_name)), answers)
    else:
        _wait_for_the_lock(answers)
        try:
            _serve(_tpu_devices(TpuType.parse(type_name)), answers)
        finally:
            with contextlib.suppress(OSError):
                os.unlink(LOCK)  # Another user could not open it.
    os._exit(0)  # On a usual exit libtpu deletes that file too, which may now be another's.


def _serve(devices: list[Any], answers: TextIO) -> None:
    print(json.dumps({"devices": len(devices)}), file=answers)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        print(json.dumps(_compile(pickle.load(sys.stdin.buffer), devices)), file=answers)


def _wait_for_the_lock(answers: TextIO) -> None:
    """Blocks until this process holds libtpu's lock.

    libtpu aborts if another process holds it. Its own attempt succeeds in the holder.
    """
    while True:
        try:
            descriptor = os.open(LOCK, os.O_RDWR | os.O_CREAT, 0o666)
        except PermissionError:
            sys.exit(f"{LOCK} belongs to another user.")
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            print(json.dumps({"waits_for": LOCK}), file=answers)
            fcntl.lockf(descriptor, fcntl.LOCK_EX)
        if os.fstat(descriptor).st_nlink:  # The last holder may have deleted the file.
            return
        os.close(descriptor)


def _tpu_devices(tpu: TpuType) -> list[Any]:
    """Returns descriptions of the TPU's devices, for which JAX can compile without them."""
    from jax.experimental import topologies

    settings: dict[str, Any] = {}
    if tpu.joins_cores:
        settings["chip_config_name"] = "megacore"
    if tpu.chips == 1:
        settings["chips_per_host_bounds"] = (1, 1, 1)
    return topologies.get_topology_desc(tpu.topology, "tpu", **settings).devices


def _gpu_devices(gpu: GpuType) -> list[Any]:
    """Returns descriptions of the GPUs, for which JAX can compile without them or their driver."""
    from jax.experimental import topologies

    settings = {"target_config": gpu.target_config, "topology": gpu.topology}
    return topologies.get_topology_desc(gpu.name, "cuda", **settings).devices


def _compile(computation: Computation, devices: list[Any]) -> dict[str, Any]:
    from estimator_kit.tpu.xla import loop

    began = time.monotonic()
    try:
        compiled = loop.DeviceLoop(computation, devices[: computation.replicas]).compile()
    except loop.CompilerRefused as error:
        return {"seconds": time.monotonic() - began, "error": str(error.__cause__)}
    memory = compiled.memory_analysis()
    return {
        "seconds": time.monotonic() - began,
        "flops": (compiled.cost_analysis() or {}).get("flops"),
        "hbm_bytes": memory.argument_size_in_bytes
        + memory.output_size_in_bytes
        - memory.alias_size_in_bytes
        + memory.temp_size_in_bytes
        + memory.generated_code_size_in_bytes,
    }


if __name__ == "__main__":
    main(*sys.argv[1:])
