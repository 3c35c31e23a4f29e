"""Each platform's way to tell a process of its pod. The metadata server is a mock on loopback."""

import http.server
import os
import threading

import pytest

from estimator_kit import UsageError
from estimator_kit.topology import launched_hosts


@pytest.fixture
def find(monkeypatch):
    """Returns the hosts for an environment and attributes. `find.asked` has the look-ups."""

    class Metadata(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            key = self.path.removeprefix("/computeMetadata/v1/instance/attributes/")
            find.asked.append(key)
            is_known = key in find.attributes and self.headers["Metadata-Flavor"] == "Google"
            is_busy = len(find.asked) <= find.busy_for
            self.send_response(503 if is_busy else 200 if is_known else 404)
            self.end_headers()
            self.wfile.write(find.attributes.get(key, "<html>Not found</html>").encode())

        def log_message(self, *_):
            pass

    def find(platform, variables, attributes=None):
        find.attributes = attributes or {}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return launched_hosts.find(platform)

    find.asked, find.busy_for = [], 0
    with http.server.HTTPServer(("127.0.0.1", 0), Metadata) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("GCE_METADATA_IP", f"127.0.0.1:{server.server_port}")
        for name in list(os.environ):
            if name.startswith(("TPU_", "MEGASCALE_", "CUDA_VISIBLE")):
                monkeypatch.delenv(name)
        launched_hosts._metadata.cache_clear()  # noqa: SLF001
        yield find
        launched_hosts._metadata.cache_clear()  # noqa: SLF001
        server.shutdown()


COLAB = {"TPU_SKIP_MDS_QUERY": "1", "TPU_WORKER_ID": "0", "TPU_WORKER_HOSTNAMES": "localhost"}
KAGGLE = COLAB | {"TPU_PROCESS_ADDRESSES": "local"}
GKE = {"TPU_WORKER_ID": "1", "TPU_WORKER_HOSTNAMES": "job-0.job,job-1.job"}
MULTISLICE = {"NUM_SLICES": "3", "SLICE_ID": "2", "COORDINATOR_ADDRESS": "first.job:8080"}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (COLAB, None),
        (KAGGLE, None),
        ({"TPU_SKIP_MDS_QUERY": "1"}, None),
        (GKE, ("job-0.job:8482", 2, 1, None)),
        (GKE | {"TPU_PROCESS_ADDRESSES": "a:8471,b:8471,c:8471"}, ("a:8482", 3, 1, None)),
        (GKE | {"JAX_COORDINATOR_PORT": "99"}, ("job-0.job:99", 2, 1, None)),
        (
            GKE | {f"MEGASCALE_{k}": x for k, x in MULTISLICE.items()},
            ("first.job:8482", 6, 5, None),
        ),
    ],
)
def test_an_environment_that_lists_the_hosts_needs_no_look_up(find, variables, expected):
    assert find("tpu", variables) == expected
    assert find.asked == []


def of_a_vm(endpoints, **multislice):
    settings = [f"MEGASCALE_{name}: '{value}'\n" for name, value in multislice.items()]
    return {
        "agent-worker-number": str(endpoints.count(",")),
        "worker-network-endpoints": endpoints,
        "tpu-env": "".join(["ACCELERATOR_TYPE: 'v4-16'\n", *settings]),
    }


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, None),
        (of_a_vm("w-0:17:10.0.0.2"), None),
        (of_a_vm("w-0:17:10.0.0.2,w-1:18:10.0.0.3"), ("10.0.0.2:8482", 2, 1, None)),
        (of_a_vm("w-0,w-1,w-2"), ("w-0:8482", 3, 2, None)),
        (of_a_vm("w-0", **MULTISLICE), ("first.job:8482", 3, 2, None)),
    ],
)
def test_a_tpu_vm_asks_for_each_attribute_once(find, attributes, expected):
    assert [find("tpu", {}, attributes) for _ in range(3)] == [expected] * 3
    assert 0 < len(find.asked) == len(set(find.asked))


def test_a_busy_metadata_server_is_asked_again(find):
    find.busy_for = 1
    assert find("tpu", {}, of_a_vm("w-0,w-1")) == ("w-0:8482", 2, 1, None)


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_other_devices_pay_no_heed_to_a_slice_or_a_batch_script(find, platform):
    assert find(platform, {"SLURM_NTASKS": "8"}, of_a_vm("w-0,w-1")) is None
    assert find.asked == []


def srun(tasks_per_node, visible, **more):
    own = {"JOB_ID": "4100", "STEP_NODELIST": "gpu[07-09,12],login1", "STEP_NUM_TASKS": "10"}
    own |= {"PROCID": "9", "NODEID": "2", "LOCALID": "1", "STEP_TASKS_PER_NODE": tasks_per_node}
    variables = {f"SLURM_{name}": value for name, value in own.items()}
    if visible:
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, range(visible)))
    return variables | more


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        (srun("1(x10)", 8, SLURM_LOCALID="0"), None),
        (srun("8(x3)", 8), [1]),
        (srun("4(x2),2", 8), [4, 5, 6, 7]),
        (srun("8(x3)", 0), [1]),
        (srun("8(x3)", 1), None),
        (srun("2(x5)", 4, SLURM_GPUS_ON_NODE="8"), None),
        (srun("2(x5)", 4, SLURM_GPUS_PER_TASK="4"), None),
        (srun("2(x5)", 4, SLURM_GPUS_PER_TASK="a100:4"), None),
        (srun("2(x5)", 8, SLURM_GPUS_PER_TASK="a100:4"), [4, 5, 6, 7]),
        (srun("8(x3)", 8, JAX_LOCAL_DEVICE_IDS="2,3"), None),
    ],
)
def test_slurms_tasks_share_out_all_gpus_of_their_node(find, variables, gpus):
    assert find("gpu", variables) == ("gpu07:61444", 10, 9, gpus)


def test_a_variable_that_is_missing_is_named(find):
    with pytest.raises(UsageError, match="TPU_WORKER_ID is not set"):
        find("tpu", {"TPU_WORKER_HOSTNAMES": "a,b"})
    with pytest.raises(UsageError, match="TPU_WORKER_ID is not set"):
        find("tpu", {"TPU_WORKER_HOSTNAMES": ""}, {"worker-network-endpoints": "a,b"})
