"""Runs one side of a comparison in a process of its own, and reads what it has measured."""

import json
import os
import pathlib
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from estimator_kit import dry_run
from estimator_kit.comparison.lowering import copying
from estimator_kit.comparison.outcome import Outcome, Side, described
from estimator_kit.comparison.request import CompareRequest
from estimator_kit.compat import versions
from estimator_kit.compat.compare import record, side
from estimator_kit.compat.compare.side_settings import SideSettings
from estimator_kit.compat.guard import overlay
from estimator_kit.compat.legacy.python2 import choice as python2_choice
from estimator_kit.contract.errors import UsageError
from estimator_kit.topology import address_syntax

OLD = "old"

_LAST_LINES = 15
_STDERR = 2  # The file descriptor.
# With these, a side would take itself for a task of a cluster, or the old one would be ours.
_HIDDEN_VARIABLES: tuple[str, ...] = (
    "TF_CONFIG",
    "TPU_CONFIG",
    "ESTIMATOR_KIT",
    address_syntax.EVERY_TPU,
)
# A notebook that has imported TensorFlow hands these down, and 1.15 would then act as 2.0.
_HIDDEN_VARIABLES += ("TF2_BEHAVIOR", "TF_USE_LEGACY_KERAS")
# The guard would deny libtpu its lock and its logs, and XLA its notes on a GPU's autotuning.
_NO_FILES_OF_DRIVERS = {
    "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
    "TPU_LOG_DIR": "disabled",
    "JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES": "none",
}


class Runner:
    """Runs the sides of one request. Each gets a folder in `scratch`, by its name."""

    def __init__(self, request: CompareRequest, scratch: pathlib.Path) -> None:
        self.request = request
        self._scratch = scratch

    def run(
        self,
        name: str,
        python: str | None,
        tpu: str | None = None,
        exports: Sequence[tuple[int, str]] = (),
        last_call: int | None = None,
    ) -> Side:
        """Runs the script, or else loads `exports`, under an old `python` or else under `run`.

        Raises UsageError if the side finds nothing to compare.
        """
        request = self.request
        folder, guard_folder = self._scratch / name, self._scratch / f"{name}-files"
        folder.mkdir()
        settings = SideSettings(
            steps=request.steps,
            patience=request.patience,
            folder=str(folder),
            old_folder=str(self._scratch / OLD),
            tpu=tpu,
            cores=request.cores,
            hosts=request.hosts,
            requests=request.requests,
            exports=list(exports),
            last_call=last_call,
            guard=dry_run.settings(guard_folder, request.allow_commands),
        )
        command = [*self._start(python, tpu), json.dumps(settings._asdict()), *request.script]
        environment = _environment(request, is_the_cpu=not python and not tpu)
        if request.plain_graph:
            environment["ESTIMATOR_KIT_FAST"] = "0" if name == OLD else "1"
        if last_call:  # This run is to show what chance changes, such as the order of a set.
            environment["PYTHONHASHSEED"] = "1"
        log = self._scratch / f"{name}.log"
        code = _run_and_log(command, guard_folder, environment, log, request.verbose)

        def read(path: pathlib.Path) -> str:
            return overlay.with_paths_as_shown(path.read_text(errors="replace"), str(guard_folder))

        path = folder / record.OUTCOME
        outcome: Outcome = json.loads(read(path)) if path.exists() else {"calls": []}
        if "refusal" in outcome:
            raise UsageError(f"{outcome['refusal']} There is nothing to compare.")
        if code and not outcome.get("was_ended"):
            outcome["crash"] = _describe_crash(code, outcome, read(log))
        if (folder / record.FORKED).exists():
            outcome["has_forked_calls"] = True
            shutil.rmtree(folder / record.FORKED)
        if "stack" in outcome:
            stack = outcome["stack"]
            stack["estimator_kit"] = None if python else versions.installed("estimator-kit")
            stack["written_for"] = None if python else request.release
            stack["tpu"] = tpu
        path.write_text(json.dumps(outcome))
        return Side(folder, outcome)

    def _start(self, python: str | None, tpu: str | None) -> list[str]:
        """Returns the command that runs `side`, on an old Python or else under `run`."""
        if not python:
            return [*_run_command(self.request, tpu), side.__file__]
        if copying.is_python_2(python):
            return copying.command(python, self._scratch / "python27")
        return [python, side.__file__]


def _run_command(request: CompareRequest, tpu: str | None) -> list[str]:
    """Returns the command that runs a Python file under `run`."""
    command = [sys.executable, "-m", "estimator_kit.run"]
    if request.release:
        command.append(f"--written-for={request.release}")
    if request.python2:
        command.append(python2_choice.FLAG)
    if tpu:
        command.append(f"--tpu={tpu}")
    return command


def _run_and_log(
    command: list[str],
    guard_folder: pathlib.Path,
    environment: dict[str, str],
    log: pathlib.Path,
    is_verbose: bool,
) -> int:
    with log.open("wb") as file:
        output: Any = _STDERR if is_verbose else file
        try:
            return dry_run.run(
                command,
                guard_folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            raise UsageError(f"Cannot start {command[0]}: {error.strerror}.") from None


def _describe_crash(code: int, outcome: Outcome, log: str) -> str:
    """Returns the side's error, and below it the last lines that it printed."""
    if "error" in outcome:
        cause = described(outcome["error"])
    elif code < 0:
        cause = f"It was ended by {signal.Signals(-code).name}."
    else:
        cause = f"It ended with exit code {code}."
    lines = log.strip().splitlines()[-_LAST_LINES:]
    return "\n  ".join([f"{cause}\nIts last output:", *lines]) if lines else cause


def _environment(request: CompareRequest, is_the_cpu: bool) -> dict[str, str]:
    environment = {key: value for key, value in os.environ.items() if key not in _HIDDEN_VARIABLES}
    environment |= {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}
    if request.tpu:
        environment.setdefault("COLAB_TPU_ADDR", address_syntax.stand_in_worker(0))
        environment.setdefault("TPU_NAME", "local")
        # Otherwise a GPU or a TPU multiplies with fewer bits, and always differs.
        environment.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")
        environment |= _NO_FILES_OF_DRIVERS
        if request.is_on_a_pod and not is_the_cpu and "TF_CONFIG" in os.environ:
            environment["TF_CONFIG"] = os.environ["TF_CONFIG"]
        if is_the_cpu:
            environment["CUDA_VISIBLE_DEVICES"] = ""
    return environment
