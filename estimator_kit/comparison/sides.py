"""Runs the script once for each side, old and new, and reads what each has measured."""

import dataclasses
import json
import os
import pathlib
import subprocess
import sys
from typing import Any

from estimator_kit import dry_run
from estimator_kit.comparison.outcome import Outcome
from estimator_kit.comparison.request import CompareRequest
from estimator_kit.compat import versions
from estimator_kit.compat.compare import arrays, side
from estimator_kit.compat.compare.side_settings import SideSettings
from estimator_kit.compat.guard import overlay
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import gist
from estimator_kit.topology import address_syntax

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


@dataclasses.dataclass(frozen=True)
class Side:
    """One finished run of the script: its outcome, and the folder that holds its arrays."""

    folder: pathlib.Path
    outcome: Outcome
    """Empty if the script did not reach an Estimator."""
    last_output: str
    """The last lines that it printed, after its exit code if there is no outcome."""

    def arrays(self, name: str) -> dict[str, Any]:
        """Reads one of its files of named arrays, such as "step-1" or "metrics"."""
        return dict(arrays.read(str(self.folder / f"{name}.npz")))

    def error(self, part: str) -> str | None:
        """Returns the error of one part of the trial, shortened, or None if it had none."""
        if part not in self.outcome["errors"]:
            return None
        kind, message = self.outcome["errors"][part]
        return f"{kind}: {gist(message)}"


def run_both(request: CompareRequest, scratch: pathlib.Path) -> tuple[Side, Side]:
    """Runs the old side and then the new one, and returns them in that order.

    Raises UsageError if the old side gives nothing to compare with.
    """
    release = request.release
    start = [request.old_python] if request.old_python else _run_command(release)
    old = _run(request, scratch, "old", start)
    _check_old_side(old, request)
    if request.old_python and not release:
        release = written_for.from_version(old.outcome["stack"]["tensorflow"])
    new = _run(request, scratch, "new", _run_command(release, request.tpu))
    version = versions.installed("estimator-kit")
    old.outcome["stack"]["estimator_kit"] = None if request.old_python else version
    old.outcome["stack"]["written_for"] = None if request.old_python else release
    old.outcome["stack"]["tpu"] = None
    if new.outcome:
        new.outcome["stack"]["estimator_kit"] = version
        new.outcome["stack"]["written_for"] = release
        new.outcome["stack"]["tpu"] = request.tpu
    return old, new


def _run_command(release: str | None, tpu: str | None = None) -> list[str]:
    """Returns the command that runs a Python file under `run`."""
    command = [sys.executable, "-m", "estimator_kit.run"]
    if release:
        command.append(f"--written-for={release}")
    if tpu:
        command.append(f"--tpu={tpu}")
    return command


def _check_old_side(old: Side, request: CompareRequest) -> None:
    """Raises UsageError unless the script's first call has worked on the old side."""
    where = f"under {request.old_python}" if request.old_python else "on the CPU"
    if not old.outcome:
        raise UsageError(f"The script called no Estimator {where}. {old.last_output}")
    mode = {"evaluate": "eval", "predict": "infer"}.get(old.outcome["call"], "train")
    if error := old.error(f"{mode} input") or old.error(mode):
        fault = f"The script's {old.outcome['call']} fails {where}."
        raise UsageError(f"{fault} {error}\n{old.last_output}")


def _run(request: CompareRequest, scratch: pathlib.Path, name: str, start: list[str]) -> Side:
    """Runs the side called `name`. `start` is the command that runs a Python file for it."""
    print(f"Running the {name} side", file=sys.stderr, flush=True)
    folder = scratch / name
    folder.mkdir()
    guard_folder = scratch / f"{name}-files"
    settings = SideSettings(
        steps=request.steps,
        tolerance=request.tolerance,
        folder=str(folder),
        old_folder=str(scratch / "old"),
        tpu=request.tpu if name == "new" else None,
        needs_a_tpu_estimator=bool(request.tpu),
        guard=dry_run.settings(guard_folder, request.allow_commands),
    )
    command = [*start, side.__file__, json.dumps(settings._asdict()), *request.script]
    log = scratch / f"{name}.log"
    with log.open("wb") as file:
        output = _STDERR if request.verbose else file
        try:
            code = dry_run.run(
                command,
                guard_folder,
                env=_environment(request, settings),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            raise UsageError(f"Cannot start {start[0]}: {error.strerror}.") from None

    def read(path: pathlib.Path) -> str:
        return overlay.with_paths_as_shown(path.read_text(errors="replace"), str(guard_folder))

    path = folder / "outcome.json"
    outcome: Outcome = json.loads(read(path)) if path.exists() else {}
    if "refusal" in outcome:
        raise UsageError(f"{outcome['refusal']} There is nothing to compare.")
    sentences = []
    if not outcome:
        sentences.append(f"It ended with exit code {code}.")
    lines = read(log).strip().splitlines()[-_LAST_LINES:]
    if lines:
        sentences.append("\n  ".join(["Its last output:", *lines]))
    return Side(folder, outcome, " ".join(sentences))


def _environment(request: CompareRequest, settings: SideSettings) -> dict[str, str]:
    environment = {key: value for key, value in os.environ.items() if key not in _HIDDEN_VARIABLES}
    environment |= {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}
    if request.tpu:
        environment.setdefault("COLAB_TPU_ADDR", address_syntax.stand_in_worker(0))
        environment.setdefault("TPU_NAME", "local")
        is_the_cpu_side = not settings.tpu and not request.old_python
        if is_the_cpu_side:
            environment["CUDA_VISIBLE_DEVICES"] = ""
    return environment
