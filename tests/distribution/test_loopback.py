"""A cluster that names only loopback listens only there."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.topology import loopback
from tests import support
from tests.distribution.support import ROOT, Job, is_on_loopback, needs_ss, open_ports

SECOND_ADDRESS = "192.0.2.1"
IN_A_NAMESPACE = [
    *["unshare", "--map-root-user", "--net", "sh", "-c"],
    "ip link set lo up && ip link add name near type veth peer name far && "
    f'ip address add {SECOND_ADDRESS}/32 dev near && ip link set near up && exec "$@"',
    "sh",
]

PARAMETER_SERVER = """
import tensorflow as tf

estimator = tf.estimator.Estimator(lambda features, mode: None, "run")
specs = tf.estimator.TrainSpec(list), tf.estimator.EvalSpec(list)
tf.estimator.train_and_evaluate(estimator, *specs)
"""

EAGER_CLIENT = """
import time
import tensorflow as tf

worker = tf.distribute.Server.create_local_server()
tf.config.experimental_connect_to_host(worker.target)
with tf.device("/job:worker/task:0"):
    print("The sum is", int(tf.constant(2) + 3), flush=True)
time.sleep(300)
"""

EAGER_WORKER = """
import time
import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
threes = strategy.run(lambda: tf.constant(3.0))
print("The sum is", int(strategy.reduce("sum", threes, None)), flush=True)
time.sleep(300)
"""


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST.", "a.localhost", "127.3.2.1", "[::1]", "[::ffff:127.0.0.1]"]
)
def test_loopback_is_known_in_each_spelling(host):
    assert loopback.are_all_loopback([f"{host}:1", "localhost:2"])


@pytest.mark.parametrize("host", ["localhost.example", "127.example", "0.0.0.0", "[::]", "algo-1"])
def test_one_other_host_makes_a_cluster_of_machines(host):
    assert not loopback.are_all_loopback([f"{host}:1", "localhost:2"])


@needs_ss
def test_a_local_server_listens_on_loopback_and_serves(graph):
    server = tf.train.Server.create_local_server()
    port = server.target.rpartition(":")[2]
    (place,) = (each for each in open_ports(os.getpid()) if each.endswith(f":{port}"))
    assert is_on_loopback(place)
    with tf.Session(server.target) as session:
        assert session.run(tf.constant(2) * 3) == 6


def test_a_system_that_cannot_tie_a_port_is_refused(monkeypatch):
    monkeypatch.setattr(socket, "SO_BINDTODEVICE", -1)  # The kernel knows no such option.
    with pytest.raises(UsageError, match="ESTIMATOR_KIT_LISTEN_EVERYWHERE=1"):
        tf.train.Server.create_local_server()


@needs_ss
@pytest.mark.large
@pytest.mark.exhaustive
def test_a_scripts_train_and_evaluate_listens_on_loopback(tmp_path):
    (tmp_path / "script.py").write_text(PARAMETER_SERVER)
    with Job(tmp_path) as job:
        cluster = job.cluster(chief=1, ps=1)
        job.start(cluster, "-m", "estimator_kit.run", tmp_path / "script.py", tasks=[("ps", 0)])
        job.wait_until(lambda: any(map(is_on_loopback, open_ports(job.processes["ps0"].pid))))
        job.assert_on_loopback()


@needs_ss
@pytest.mark.large
@pytest.mark.exhaustive
def test_an_eager_client_listens_on_loopback(tmp_path):
    (tmp_path / "script.py").write_text(EAGER_CLIENT)
    with Job(tmp_path) as job:
        job.start(job.cluster(chief=1), "-m", "estimator_kit.run", tmp_path / "script.py")
        job.wait_until(lambda: "The sum is 5" in job.log("chief0"))
        assert len(open_ports(job.processes["chief0"].pid)) == 2
        job.assert_on_loopback()


@needs_ss
@pytest.mark.large
def test_eager_workers_listen_on_loopback_and_reduce(tmp_path):
    (tmp_path / "script.py").write_text(EAGER_WORKER)
    with Job(tmp_path) as job:
        job.start(job.cluster(worker=2), "-m", "estimator_kit.run", tmp_path / "script.py")
        job.wait_until(lambda: all("The sum is 6" in job.log(name) for name in job.processes))
        job.assert_on_loopback()


@pytest.mark.large
@pytest.mark.exhaustive
def test_only_a_cluster_of_machines_is_reached_through_another_address():
    if not shutil.which("unshare") or subprocess.run([*IN_A_NAMESPACE, "true"]).returncode:
        pytest.skip("No network namespace can be made here")
    script = ["-m", "estimator_kit.run", "-m", "tests.distribution.servers_script"]
    ran = subprocess.run(
        [*IN_A_NAMESPACE, sys.executable, *script],
        cwd=ROOT,
        env=support.fresh_environment() | {"SECOND_ADDRESS": SECOND_ADDRESS},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert ran.returncode == 0, ran.stderr
    seen = json.loads(ran.stdout.splitlines()[-1])
    assert seen["local"] == seen["loopback"] == seen["eager"] == ["127.0.0.1"]
    assert seen["mixed"] == seen["asked"] == ["127.0.0.1", SECOND_ADDRESS]
    assert f"{SECOND_ADDRESS} connected to port 2007" in seen["early"]["error"]
    assert seen["early"]["starts"] == 0
