"""Runs Python in a process that has imported TensorFlow and nothing else, which saves seconds.

Tests of what happens at import or at exit need a fresh process: see `support.python`.
"""

import gc
import multiprocessing
import multiprocessing.forkserver
import os
import pathlib
import runpy
import subprocess
import sys
import tempfile
from unittest import mock

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tensorflow"])


def python(*arguments, cwd=None, **environment):
    """Takes `-c CODE`, `-m MODULE` or a script, and then its arguments."""
    inherited = {name: x for name, x in os.environ.items() if not name.startswith("TF_")}
    words = list(map(str, arguments))
    # TensorFlow would choose by the processor, and the old answers were recorded without oneDNN.
    with mock.patch.dict(os.environ, TF_ENABLE_ONEDNN_OPTS="0"):
        multiprocessing.forkserver.ensure_running()
    with tempfile.TemporaryDirectory() as folder:
        logs = [pathlib.Path(folder, name) for name in ("out", "err")]
        place = cwd or os.getcwd()
        process = _FORKS.Process(target=_run, args=(words, place, inherited | environment, logs))
        process.start()
        process.join()
        return subprocess.CompletedProcess(words, process.exitcode, *(x.read_text() for x in logs))


def _run(words, cwd, environment, logs):
    gc.freeze()
    for descriptor, path in enumerate(logs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, os.getcwd())
    if words[0] == "-c":
        sys.argv = ["-c", *words[2:]]
        exec(words[1], vars(sys.modules["__main__"]))
    elif words[0] == "-m":
        sys.argv = words[1:]
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = words
        runpy.run_path(words[0], run_name="__main__")
