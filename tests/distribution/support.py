"""Starts the tasks of a cluster as real processes on loopback."""

import contextlib
import json
import os
import pathlib
import shutil
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from tests import support

ROOT = pathlib.Path(__file__).parent.parent.parent
TRAIN = ["-m", "estimator_kit.train"]


def assert_same_runs(first, second):
    support.assert_same_checkpoints(first, second, 1e-5)
    for folder in (".", "eval"):
        losses = [support.scalars(each / folder, "loss") for each in (first, second)]
        assert losses[0]
        np.testing.assert_allclose(*losses, rtol=1e-5)


def open_ports(pid):
    """Returns where a process listens, as `ss` writes it: `127.0.0.1:80`, `*:80` or `*%lo:80`."""
    listed = subprocess.run(["ss", "-ltnpH"], capture_output=True, text=True, check=True).stdout
    return [line.split()[3] for line in listed.splitlines() if f"pid={pid}," in line]


def is_on_loopback(place):
    host = place.rpartition(":")[0]
    return host.endswith("%lo") or host.startswith(("127.", "[::1]", "[::ffff:127."))


def _ss_sees_sockets():
    with socket.create_server(("127.0.0.1", 0)), contextlib.suppress(subprocess.SubprocessError):
        return bool(shutil.which("ss") and open_ports(os.getpid()))
    return False


needs_ss = pytest.mark.skipif(not _ss_sees_sockets(), reason="`ss` cannot list sockets here")


class Job(contextlib.ExitStack):
    """Each task has a working folder of its own, named like `worker0`."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.processes = folder, {}

    def cluster(self, **counts):
        return {job: [support.reserve_address(self) for _ in range(n)] for job, n in counts.items()}

    def start(self, cluster, *arguments, tasks=None, **environment):
        listed = [(job, index) for job in cluster for index in range(len(cluster[job]))]
        for job, index in tasks or listed:
            (place := self.folder / f"{job}{index}").mkdir(exist_ok=True)
            config = {"cluster": cluster, "task": {"type": job, "index": index}}
            paths = filter(None, [str(ROOT), str(self.folder), os.environ.get("PYTHONPATH")])
            own = {"TF_CONFIG": json.dumps(config), "PYTHONPATH": ":".join(paths)}
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                cwd=place,
                env=support.fresh_environment() | own | environment,
                stdout=self.enter_context(place.with_suffix(".log").open("w")),
                stderr=subprocess.STDOUT,
            )
            self.processes[place.name] = self.enter_context(process)
            self.callback(process.kill)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def wait_until(self, is_so, seconds=240):
        """Fails ahead of pytest's own timeout, which would leave the processes running."""
        deadline = time.monotonic() + seconds
        while True:
            all_have_ended = None not in self._codes().values()
            if is_so():
                return
            if all_have_ended or time.monotonic() > deadline:
                self._fail()
            time.sleep(0.05)

    def expect(self, usual=0, **codes):
        self.wait_until(lambda: None not in self._codes().values())
        if self._codes() != dict.fromkeys(self.processes, usual) | codes:
            self._fail()

    def wait_until_frozen(self, name):
        """Waits for a task that stops itself with SIGSTOP."""
        flags = os.WSTOPPED | os.WNOHANG | os.WNOWAIT
        self.wait_until(lambda: os.waitid(os.P_PID, self.processes[name].pid, flags))

    def exit_code(self, name, seconds=120):
        """Waits for one task alone."""
        self.wait_until(lambda: self.processes[name].poll() is not None, seconds)
        return self.processes[name].returncode

    def assert_on_loopback(self):
        """Checks every port of every task. Each task must have one."""
        for name, process in self.processes.items():
            places = open_ports(process.pid)
            assert places, name
            assert all(map(is_on_loopback, places)), (name, places)

    def expect_sigterm(self):
        """A shell reports both of these as 143."""
        self.wait_until(lambda: None not in self._codes().values())
        if not set(self._codes().values()) <= {-signal.SIGTERM, 128 + signal.SIGTERM}:
            self._fail()

    def _codes(self):
        return {name: process.poll() for name, process in self.processes.items()}

    def _fail(self):
        logs = (f"{name}:\n{self.log(name)[-3000:]}" for name in self.processes)
        pytest.fail("\n".join([f"Exit codes: {self._codes()}", *logs]), pytrace=False)
