"""The heartbeat on a link, and a first host that freezes while the others join."""

import json
import socket
import threading

import numpy as np
import pytest

from estimator_kit import train
from estimator_kit.topology.patience import Patience
from estimator_kit.tpu.pod.links import Link, Silent
from tests import support


@pytest.fixture
def ends():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        near = socket.create_connection(listener.getsockname())
        with near, listener.accept()[0] as far:
            yield Link(near, Patience(2, 2)), Link(far, Patience(2, 2))


def test_a_host_with_a_heartbeat_may_take_longer_than_the_stall_timeout(ends):
    near, far = ends
    far.start_heartbeat()
    weights = np.arange(1 << 20, dtype=np.float32)
    threading.Timer(3, far.send, [["weights", weights]]).start()
    np.testing.assert_array_equal(near.next_message()[1], weights)


def test_a_host_that_freezes_in_the_middle_of_a_message_is_given_up(ends):
    near, far = ends
    far.socket.sendall(b"\0\0\0")
    with pytest.raises(Silent, match="for 2 s"):
        near.next_message()


@support.needs_pjrt
def test_a_first_host_that_freezes_with_its_port_open_is_given_up(tmp_path, monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        cluster = {"worker": [f"127.0.0.1:{frozen.getsockname()[1]}", "127.0.0.1:1"]}
        task = {"type": "worker", "index": 1}
        monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": task}))
        flags = ["--use-tpu", "--tpu=pjrt://cpu:1", "--stall-timeout=1", f"--model-dir={tmp_path}"]
        assert train.main(flags) == 42
    assert "has not answered for 1 s" in capsys.readouterr().err
