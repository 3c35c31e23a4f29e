"""Starts the script for each side, and reads what that has measured."""

import dataclasses
import json
import os
import pathlib
import subprocess
import sys
from typing import Any

from estimator_kit import dry_run
from estimator_kit.comparison.request import CompareRequest
from estimator_kit.compat import versions
from estimator_kit.compat.compare import arrays, side
from estimator_kit.compat.guard import overlay
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import gist
from estimator_kit.topology import address_syntax

_LAST_LINES = 15
# With these, a side would take itself for a task of a cluster, or the old one would be ours.
_UNWANTED: tuple[str, ...] = ("TF_CONFIG", "TPU_CONFIG", "ESTIMATOR_KIT", address_syntax.EVERY_TPU)
# A notebook that has imported TensorFlow hands these down, and 1.15 would then act as 2.0.
_UNWANTED += ("TF2_BEHAVIOR", "TF_USE_LEGACY_KERAS")


@dataclasses.dataclass(frozen=True)
class Side:
    folder: pathlib.Path
    outcome: dict[str, Any]
    """Empty if the script did not reach an Estimator."""
    last_output: str

    def arrays(self, name: str) -> dict[str, Any]:
        return dict(arrays.read(str(self.folder / f"{name}.npz")))

    def error(self, part: str) -> str | None:
        if part not in self.outcome["errors"]:
            return None
        kind, message = self.outcome["errors"][part]
        return f"{kind}: {gist(message)}"


def run_both(request: CompareRequest, scratch: pathlib.Path) -> tuple[Side, Side]:
    """Raises UsageError if the old side gives nothing to compare with."""
    kit = [sys.executable, "-m", "estimator_kit.run", *["--tf1"] * request.tf1]
    old = _run(request, scratch, "old", [request.old_python] if request.old_python else kit)
    where = f"under {request.old_python}" if request.old_python else "on the CPU"
    if not old.outcome:
        raise UsageError(f"The script called no Estimator {where}. {old.last_output}")
    mode = {"evaluate": "eval", "predict": "infer"}.get(old.outcome["call"], "train")
    if error := old.error(f"{mode} input") or old.error(mode):
        fault = f"The script's {old.outcome['call']} fails {where}."
        raise UsageError(f"{fault} {error}\n{old.last_output}")
    new = _run(request, scratch, "new", [*kit, *[f"--tpu={request.tpu}"] * bool(request.tpu)])
    for each, is_ours in ((old, not request.old_python), (new, True)):
        stack = each.outcome.get("stack", {})
        stack["estimator_kit"] = versions.installed("estimator-kit") if is_ours else None
        stack["tpu"] = request.tpu if each is new else None
    return old, new


def _run(request: CompareRequest, scratch: pathlib.Path, name: str, start: list[str]) -> Side:
    print(f"Running the {name} side", file=sys.stderr, flush=True)
    (folder := scratch / name).mkdir()
    tpu = request.tpu if name == "new" else None
    settings: dict[str, Any] = {"steps": request.steps}
    settings |= {"folder": str(folder), "old_folder": str(scratch / "old")}
    settings |= {"tpu": tpu, "serves_tpus": bool(tpu), "needs_a_tpu_estimator": bool(request.tpu)}
    settings["tolerance"] = request.tolerance
    guard_folder = scratch / f"{name}-files"
    settings["guard"] = dry_run.settings(guard_folder, request.allow_commands)
    environment = {key: value for key, value in os.environ.items() if key not in _UNWANTED}
    environment |= {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}
    if request.tpu:
        environment.setdefault("COLAB_TPU_ADDR", address_syntax.stand_in_worker(0))
        environment.setdefault("TPU_NAME", "local")
        if not (tpu or request.old_python):
            environment["CUDA_VISIBLE_DEVICES"] = ""
    log = scratch / f"{name}.log"
    with log.open("wb") as file:
        output = 2 if request.verbose else file
        command = [*start, side.__file__, json.dumps(settings), *request.script]
        try:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            code = dry_run.run(command, guard_folder, env=environment, **streams)
        except OSError as error:
            raise UsageError(f"Cannot start {start[0]}: {error.strerror}.") from None

    def read(path: pathlib.Path) -> str:
        return overlay.with_paths_as_shown(path.read_text(errors="replace"), str(guard_folder))

    path = folder / "outcome.json"
    outcome = json.loads(read(path)) if path.exists() else {}
    if "refusal" in outcome:
        raise UsageError(f"{outcome['refusal']} There is nothing to compare.")
    lines = read(log).strip().splitlines()[-_LAST_LINES:]
    ending = f"It ended with exit code {code}." * (not outcome)
    said = "\n  ".join([" Its last output:", *lines]) * bool(lines)
    return Side(folder, outcome, f"{ending}{said}".strip())
