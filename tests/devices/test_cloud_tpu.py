"""A TPU by name or address, against a fake API object and servers on loopback.

`make test-legacy` runs these again, with cloud-tpu-client in place of TensorFlow's own client.
"""

import contextlib
import functools
import json
import socket
import threading
from types import SimpleNamespace

import pytest
import tensorflow as tf

import estimator_kit as ek
from estimator_kit.compat.tpu import addresses
from estimator_kit.devices import cloud_tpu, remote
from estimator_kit.tpu.virtual.backend import VirtualTPU
from estimator_kit.training import modes
from tests import support
from tests.training.support import AtStep, run, saved_steps

NAMED = ["--use-tpu", "--tpu=my-tpu", "--tpu-zone=zone-a", "--gcp-project=mine"]
NO_CORES = "There are no TPU cores"  # What a plain server gives, once it has been reached.


class FakeApi:
    """Goes through its states, one with each look, and stays in the last."""

    def __init__(self, address):
        self.states, self.asked, self.health = ["READY"], [], "HEALTHY"
        self._address = dict(zip(("ipAddress", "port"), address.split(":"), strict=True))

    def projects(self):
        return self

    locations = nodes = projects

    def get(self, name):
        self.asked.append(name)
        state = self.states.pop(0) if self.states[1:] else self.states[0]
        if isinstance(state, Exception):
            raise state
        node = {"state": state, "health": self.health, "networkEndpoints": [self._address]}
        return SimpleNamespace(execute=lambda: node)


@pytest.fixture(scope="module")
def servers():
    with contextlib.ExitStack() as stack:
        addresses = [support.reserve_address(stack) for _ in range(2)]
        started = [tf.distribute.Server({"tpu_worker": [each]}) for each in addresses]
        yield addresses
        del started


@pytest.fixture
def api(monkeypatch, servers, tmp_path):
    fake, resolver = FakeApi(servers[0]), tf.distribute.cluster_resolver.TPUClusterResolver
    faked = functools.partialmethod(resolver.__init__, service=fake)
    monkeypatch.setattr(resolver, "__init__", faked)
    monkeypatch.setattr(remote, "check_paths", lambda *_: None)  # This worker is on loopback.
    monkeypatch.setattr(cloud_tpu, "_LONGEST_PAUSE_SECONDS", 0.05)
    monkeypatch.chdir(tmp_path)
    return fake


@pytest.fixture
def connect(launch, tmp_path):
    def connect(*arguments, **environment):
        return launch(environment, f"--model-dir={tmp_path}", "--tpu-timeout=30", *arguments)

    return connect


def test_it_waits_for_a_node_to_be_ready(api, connect):
    api.states = ["CREATING"] * 3 + ["SOMETHING_NEW"] * 3 + ["READY"]
    code, said = connect(*NAMED)
    assert (code, NO_CORES in said) == (2, True)
    assert said.count("Waiting for the TPU my-tpu: it is CREATING") == 1
    assert set(api.asked) == {"projects/mine/locations/zone-a/nodes/my-tpu"}


@pytest.mark.parametrize(
    ("state", "health", "code", "message"),
    [
        ("PREEMPTED", None, 42, "my-tpu is PREEMPTED"),
        ("STOPPED", None, 42, "my-tpu is STOPPED. Create or start it again"),
        ("STARTING", None, 42, "not ready within 0.2 s: it is STARTING"),
        ("READY", "UNHEALTHY_MAINTENANCE", 42, "its health is UNHEALTHY_MAINTENANCE"),
        (KeyError("no such node"), None, 2, "Cannot find the TPU my-tpu: 'no such node'"),
    ],
)
def test_a_node_that_will_not_do(api, connect, state, health, code, message):
    api.states, api.health = [state], health
    found, said = connect(*NAMED, "--tpu-timeout=0.2")
    assert (found, message in said) == (code, True)


JOBS = json.dumps({"project": "googles", "zone": "z", "tpu_node_name": "node"})


@pytest.mark.parametrize(
    ("environment", "arguments", "expected"),
    [
        ({"TPU_CONFIG": JOBS, "TPU_NAME": ""}, [], "googles/z/node"),
        ({"TPU_CONFIG": JOBS, "KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS": "node"}, [], "googles/z/node"),
        ({"TPU_CONFIG": JOBS}, ["--tpu-zone=y"], "googles/y/node"),
        ({"TPU_CONFIG": JOBS}, NAMED, "mine/zone-a/my-tpu"),
        ({"TPU_NODE_NAME": "node"}, NAMED[2:], "mine/zone-a/node"),
    ],
)
def test_the_environment_names_a_node_unless_a_flag_does(
    api, connect, environment, arguments, expected
):
    _, said = connect("--use-tpu", *arguments, **environment)
    assert NO_CORES in said
    assert said.startswith("Detected") == (arguments != NAMED)
    assert {"/".join(name.split("/")[1::2]) for name in api.asked} == {expected}


def test_a_jobs_node_need_not_exist_yet(api, connect):
    api.states = [KeyError("not yet"), "READY"]
    assert NO_CORES in connect("--use-tpu", TPU_CONFIG=JOBS)[1]


def test_a_name_needs_a_zone_where_no_metadata_server_may_be_asked(api, connect):
    code, said = connect(*NAMED[:2])
    assert (code, "Give --tpu-zone and --gcp-project" in said, api.asked) == (2, True, [])


def test_a_name_without_googles_libraries_names_the_extra(connect, monkeypatch):
    from tensorflow.python.distribute.cluster_resolver.tpu.tpu_cluster_resolver import client

    monkeypatch.setattr(client, "_GOOGLE_API_CLIENT_INSTALLED", False)
    monkeypatch.setattr(remote, "check_paths", lambda *_: None)
    code, said = connect(*NAMED)
    assert (code, "Install the extra cloud-tpu" in said) == (2, True)


def test_a_list_of_addresses_and_local_need_no_lookup(api, connect, servers):
    assert NO_CORES in connect("--use-tpu", f"--tpu=grpc://{servers[0]}, {servers[1]}")[1]
    assert NO_CORES in connect("--use-tpu", TPU_NAME="local")[1]
    assert not api.asked


@pytest.mark.parametrize("listens", [False, True])
def test_an_address_without_a_server_fails_within_the_timeout(connect, servers, listens):
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        address = f"grpc://127.0.0.1:{other.getsockname()[1]}"
        if listens:
            other.listen()
        tpu = address if listens else f"grpc://{servers[0]},{address}"
        code, said = connect("--use-tpu", f"--tpu={tpu}", "--tpu-timeout=0.5")
    assert code == 42
    assert ("not answer as a TensorFlow server" if listens else "nothing answers at") in said


@pytest.mark.parametrize(
    "address", ["grpc://", "grpc://a:b", "grpc://a:1,", "grpc://me:SECRET@a:1"]
)
def test_a_malformed_address(connect, address):
    code, said = connect("--use-tpu", f"--tpu={address}")
    assert (code, said) == (
        2,
        "error: --tpu takes grpc://HOST:PORT, with commas between several.\n",
    )


@pytest.mark.parametrize("fails", [True, False])
def test_a_preemption_ends_a_run_without_retries_and_it_resumes(api, monkeypatch, fails):
    """The virtual TPU stands in for the node. A session on a lost one may fail, or just hang."""
    monkeypatch.setitem(addresses._backends, "grpc", lambda _: VirtualTPU("virtual://2"))  # noqa: SLF001
    monkeypatch.setattr(modes, "_TPU_POLL_SECONDS", 0.05)
    named = {"use_tpu": True, "tpu": "my-tpu", "tpu_zone": "z", "gcp_project": "p"}
    named |= {"save_checkpoints_steps": 2, "retry_delay": 0.0}

    def preempt(context):
        api.states = ["PREEMPTED"]
        if fails:
            raise tf.errors.UnavailableError(None, None, "Socket closed")
        while not threading.Event().wait(0.01):
            context.session.run(tf.compat.v1.train.get_global_step())

    with pytest.raises(ConnectionError, match="my-tpu is PREEMPTED"):
        run("run", hooks=[AtStep([4], preempt)], **named)
    assert saved_steps("run") == [2]
    api.states = ["READY"]
    assert run("run", **named).global_step == 6


def test_make_run_config_keeps_the_resolver(api, monkeypatch):
    monkeypatch.setitem(addresses._backends, "grpc", lambda _: VirtualTPU("virtual://2"))  # noqa: SLF001
    config = ek.make_run_config(ek.Options(use_tpu=True, tpu="a", tpu_zone="z", gcp_project="p"))
    assert config.cluster._cloud_tpu_client.recoverable()  # noqa: SLF001
