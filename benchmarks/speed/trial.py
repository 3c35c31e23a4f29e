"""Runs one function of one contender in a fresh process, whose threads and memory are its own."""

import importlib
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import time

_READINGS = "readings.json"


def run(python, contender, function, variables=(), **arguments):
    """Adds `peak_mib`, and `seconds_to_first_step` for an Estimator."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        command = [python, "-m", __name__, contender, function, folder, json.dumps(arguments)]
        began, environment = time.time(), os.environ | dict(variables)
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise RuntimeError(f"{contender}.{function} failed:\n{log.read().decode()[-4000:]}")
        readings = json.loads(pathlib.Path(folder, _READINGS).read_text())
    if "first_step_at" in readings:
        readings["seconds_to_first_step"] = readings["first_step_at"] - began
    return readings | {
        "peak_mib": usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
    }


if __name__ == "__main__":
    contender, function, folder, arguments = sys.argv[1:]
    measure = getattr(importlib.import_module(f"benchmarks.speed.{contender}"), function)
    readings = measure(os.path.join(folder, "run"), **json.loads(arguments))
    pathlib.Path(folder, _READINGS).write_text(json.dumps(readings))
