import gc
import logging
import os

# Before TensorFlow loads, so that no TPU client or file system asks a cloud host for anything.
os.environ.update(NO_GCE_CHECK="True", TPU_SKIP_MDS_QUERY="1")
os.environ["JAX_PLATFORMS"] = "cpu"  # Or this process would keep libtpu's lock from the compiler's.
_OF_A_JOB = (
    "AIP_",
    "CLOUD_ML_",
    "CLUSTER_SPEC",
    "KUBE_GOOGLE",
    "SLURM_",
    "SM_",
    "TF_CONFIG",
    "TPU_CONFIG",
)
for _name in list(os.environ):
    # gRPC would send even loopback traffic through a proxy.
    if _name.startswith((*_OF_A_JOB, "TPU_N")) or _name.lower().endswith("_proxy"):
        del os.environ[_name]

os.environ.pop("ESTIMATOR_KIT", None)
os.environ.pop("ESTIMATOR_KIT_TPU", None)
# Only `make test-legacy` names the originals of tf.contrib, whatever this user's cache holds.
os.environ.setdefault("ESTIMATOR_KIT_CONTRIB", os.path.join(os.path.dirname(__file__), "nowhere"))

os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # Tests leave the user's cache alone.
# The programs here are too small to repay the time that LLVM's optimizer takes.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
gc.set_threshold(50_000)  # TensorFlow makes objects by the million, and frees few.

import pytest  # noqa: E402

import estimator_kit  # noqa: E402

estimator_kit.install()

import tensorflow.compat.v1 as tf  # noqa: E402

from estimator_kit import train  # noqa: E402
from tests import pairings  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    gc.freeze()
    for item in items:
        if item.get_closest_marker("exhaustive") and not item.get_closest_marker("third_party"):
            item.add_marker(pytest.mark.large)
    pairings.mark_repeats_as_exhaustive(items)


@pytest.fixture(params=["v1", "v2"])
def control_flow(request):
    if request.param == "v1":
        tf.disable_control_flow_v2()
    yield request.param
    tf.enable_control_flow_v2()


@pytest.fixture(autouse=True)
def optimizer_failures():
    """Fails a test in which the graph optimizer has had to do without a rewrite."""
    failures = []

    def note(record):
        if "graph_optimizer" in record.pathname and record.exc_info:
            failures.append(record.exc_info[1])
        return True

    logger = logging.getLogger("tensorflow")
    logger.filters.insert(0, note)
    yield failures
    logger.removeFilter(note)
    if failures:
        raise failures[0]


@pytest.fixture(autouse=True)
def _children_start_plain():
    yield
    os.environ.pop("ESTIMATOR_KIT", None)
    os.environ.pop("ESTIMATOR_KIT_NUMPY2", None)  # `selftest` sets it for its children.


@pytest.fixture
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def launch(monkeypatch, capsys):
    """Returns the exit code and all that was printed."""

    def launch(environment, *arguments):
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        return train.main(list(map(str, arguments))), "".join(capsys.readouterr())

    return launch
