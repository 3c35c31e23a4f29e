"""Runs a script under the guard alone, on any Python: `guarded.py SCRATCH LANDLOCK SCRIPT ...`."""

import pathlib
import runpy
import sys

scratch, has_landlock, *sys.argv = sys.argv[1:]
side = pathlib.Path(__file__).parents[4] / "estimator_kit/compat/compare/side.py"
start = runpy.run_path(str(side))["_load"]("guard.start")
start.guard(scratch, f"{scratch}/files", allows_commands=has_landlock == "False")
runpy.run_path(sys.argv[0], run_name="__main__")
