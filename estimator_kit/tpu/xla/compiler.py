"""Compiles steps for TPUs or GPUs that are not there, in a process of its own."""

import contextlib
import json
import logging
import os
import pathlib
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from estimator_kit.contract.wording import gist
from estimator_kit.tpu.xla import worker
from estimator_kit.tpu.xla.computation import Computation
from estimator_kit.tpu.xla.gpu_types import GpuType
from estimator_kit.tpu.xla.tpu_types import TpuType

_logger = logging.getLogger(__name__)

Hardware = TpuType | GpuType

# Running out of another space, such as vmem, is a fault of one op that more HBM does not mend.
_OUT_OF_MEMORY = re.compile(r"(?i)hbm|enough memory|out of memory(?! in memory space)")
_SECONDS_TO_END = 5
_NEEDED = re.compile(r"([\d.]+)([KMGT])(?:\) exceeds available HBM| of [\d.]+[KMGT] hbm)")


class CompilerFailed(RuntimeError):
    """The compiler gave no answer.

    Its process ended, which says nothing certain about the program.
    """


class Verdict(NamedTuple):
    """What the compiler made of one step: its cost, or why it was refused."""

    seconds: float
    hbm_bytes: int | None
    flops: float | None
    """Of one core, with each loop's body counted once."""
    refusal: str | None
    is_out_of_memory: bool

    @classmethod
    def from_answer(cls, answer: dict[str, Any], hardware: Hardware) -> "Verdict":
        """Reads one of the worker's answers. A step that compiles may still be too large to run."""
        error = answer.get("error")
        if error:
            refusal = gist(error)
            is_out_of_memory = bool(_OUT_OF_MEMORY.search(refusal))
            return cls(answer["seconds"], _bytes_needed(error), None, refusal, is_out_of_memory)
        size = answer["hbm_bytes"]
        if size <= hardware.usable_bytes:
            return cls(answer["seconds"], size, answer["flops"], None, is_out_of_memory=False)
        refusal = (
            "It compiles, but its buffers and arguments add up to more than the "
            f"{hardware.usable_bytes / 2**30:.2f} GiB that a program can use."
        )
        return cls(answer["seconds"], size, answer["flops"], refusal, is_out_of_memory=True)


def _bytes_needed(error: str) -> int | None:
    """Returns the size that an out-of-memory error states, if it states one."""
    needed = _NEEDED.search(error)
    if needed is None:
        return None
    return round(float(needed[1]) * 1024 ** ("KMGT".index(needed[2]) + 1))


class Compiler:
    """Talks to a running `worker`. Get one from `started`."""

    def __init__(
        self, hardware: Hardware, process: subprocess.Popen[bytes], log: IO[bytes]
    ) -> None:
        self._hardware, self._process, self._log = hardware, process, log
        answer = self._answer()
        while lock := answer.get("waits_for"):
            _logger.warning("Waiting for another process that uses libtpu to release %s.", lock)
            answer = self._answer()
        if answer["devices"] != hardware.cores:
            raise CompilerFailed(
                f"It has {answer['devices']} devices there, and not {hardware.cores}."
            )

    def compile(self, computation: Computation) -> Verdict:
        """Compiles one step. Raises CompilerFailed if the worker ends instead."""
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(pickle.dumps(computation))
            self._process.stdin.flush()
        return Verdict.from_answer(self._answer(), self._hardware)

    def _answer(self) -> dict[str, Any]:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return json.loads(line)
        code = self._process.wait()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-3:]
        raise CompilerFailed(" ".join([f"It ended with code {code}.", *map(str.strip, last_words)]))


@contextlib.contextmanager
def started(hardware: Hardware) -> Iterator[Compiler]:
    """Yields a compiler for that type of TPU or GPU.

    A TPU's holds libtpu's lock, which is one for the machine, until the block ends.
    """
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, "-m", worker.__name__, hardware.platform, hardware.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=folder,  # The user's own files must not hide a library.
            env=_environment(hardware),
        )
        with process:
            try:
                yield Compiler(hardware, process, log)
            finally:
                _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    """Gives the worker time to end by itself and delete the lock's file, and then kills it."""
    try:
        process.communicate(timeout=_SECONDS_TO_END)
    except subprocess.TimeoutExpired:
        pass
    finally:
        process.kill()


def _environment(hardware: Hardware) -> dict[str, str]:
    inherited = {name: x for name, x in os.environ.items() if not name.startswith("TPU_")}
    paths = [os.path.abspath(x) for x in inherited.get("PYTHONPATH", "").split(os.pathsep) if x]
    root = pathlib.Path(__file__).parents[3]
    if "site-packages" not in root.parts:
        paths.append(str(root))
    return inherited | {
        # Without these three, libtpu asks a cloud metadata server which TPU this machine is.
        "TPU_SKIP_MDS_QUERY": "1",
        "TPU_ACCELERATOR_TYPE": hardware.name.replace("v5e", "v5litepod"),
        "TPU_WORKER_HOSTNAMES": "localhost",
        "JAX_PLATFORMS": "cpu",
        "TPU_LOG_DIR": "disabled",
        "PYTHONPATH": os.pathsep.join(paths),
    }
