"""The compiler's process: with libtpu where that is installed, and with a stand-in everywhere."""

import contextlib
import fcntl
import json
import os
import pathlib
import subprocess
import sys

import pytest

from estimator_kit import check
from estimator_kit.tpu.xla import compiler, requirements, worker
from estimator_kit.tpu.xla.tpu_types import TpuType
from tests import support
from tests.checking.support import own, report_of, rules_in

STAND_IN = pathlib.Path(__file__).with_name("stand_in")
ROOT = STAND_IN.parents[2]
MISSING = requirements.missing("tpu")


@pytest.fixture
def stand_in(monkeypatch):
    if missing := requirements.missing():
        pytest.skip(missing)
    monkeypatch.setenv("PYTHONPATH", f"{STAND_IN}:{ROOT}")
    monkeypatch.setattr(requirements, "missing", lambda compiler=None: None)


@pytest.fixture
def libtpu():
    if MISSING:
        pytest.skip(MISSING)


@pytest.fixture(params=["stand_in", "libtpu"])
def any_compiler(request):
    request.getfixturevalue(request.param)


@pytest.mark.usefixtures("any_compiler")
def test_several_types_give_one_table_with_plausible_figures(capsys):
    flags = ["--model=mlp", "--optimizer=sgd", "--train-batch-size=256"]
    report = report_of(
        capsys, *flags, "--graphs=train", "--tpu-type=v5e-8,v4-8", "--tpu-type=v6e-8"
    )
    rows = report["compilations"]
    limits = [(row["tpu_type"], row["hbm_limit_bytes"] >> 30, row["verdict"]) for row in rows]
    assert limits == [("v5e-8", 16, "fits"), ("v4-8", 32, "fits"), ("v6e-8", 32, "fits")]
    weights = 784 * 128 + 128 * 64 + 64 * 10
    for row in rows:
        assert 4 * weights < row["hbm_bytes"] < 100 * 2**20
        # The first layer has two products, as the images need no gradient.
        assert row["flops_per_step"] == pytest.approx(2 * 2 * 256 * weights, rel=0.5)
        assert row["compile_seconds"] > 0


@pytest.mark.usefixtures("any_compiler")
def test_the_text_says_what_a_pass_proves(capsys):
    assert check.in_this_process([*own(), "--tpu-type", "v3-8"]) == 0
    heading, *rows, _, conclusion = capsys.readouterr().out.splitlines()
    assert "HBM per core" in heading
    assert [row.split()[1] for row in rows] == ["train", "eval", "predict"]
    assert all("of 16 GiB" in row for row in rows)
    assert conclusion.endswith("Compiled, and fits v3-8. Nothing was run.")


@pytest.mark.usefixtures("libtpu")
def test_a_large_model_fits_one_type_and_not_another(capsys):
    report = report_of(capsys, *own("wide"), "--graphs=train", "--tpu-type=v5e-8,v5p-8")
    assert [row["verdict"] for row in report["compilations"]] == ["out of memory", "fits"]


@pytest.mark.large
@pytest.mark.usefixtures("any_compiler")
@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_large_model_takes_little_host_memory():
    flags = [*own("wide"), "--graphs=train", "--tpu-type=v5p-8", "--json"]
    code = (
        "import resource, sys; from estimator_kit import check;"
        "check.in_this_process(sys.argv[1:]);"
        # Its own ru_maxrss would be at least the size of pytest's process, which started it.
        "own = int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]);"
        "print(own + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    done = support.python("-c", code, *flags, cwd=ROOT)
    assert json.loads(done.stdout)["compilations"][0]["hbm_bytes"] > 19e9
    assert int(done.stderr.split()[-1]) * 1024 < 2e9


@pytest.mark.usefixtures("stand_in")
def test_no_search_where_the_input_ignores_the_batch_size(capsys):
    flags = [*own(input_fn="own_batch_size.faulty"), "--graphs=train", "--tpu-type=v3-8"]
    assert "batch-search" in rules_in(report_of(capsys, *flags, "--find-batch-size"))


@pytest.mark.usefixtures("stand_in")
def test_the_process_is_told_to_ask_no_metadata_server(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("STAND_IN_ENVIRONMENT", str(tmp_path / "seen"))
    monkeypatch.delenv("TPU_SKIP_MDS_QUERY")
    monkeypatch.setenv("TPU_WORKER_HOSTNAMES", "first,second")
    report_of(capsys, *own(), "--graphs=eval", "--tpu-type=v5e-4")
    seen = json.loads((tmp_path / "seen").read_text())
    names = ["TPU_SKIP_MDS_QUERY", "TPU_WORKER_HOSTNAMES", "TPU_ACCELERATOR_TYPE", "JAX_PLATFORMS"]
    assert [seen[name] for name in names] == ["1", "localhost", "v5litepod-4", "cpu"]
    assert not seen["tensorflow"]


@contextlib.contextmanager
def the_lock():
    while True:
        with open(worker.LOCK, "a") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            if os.fstat(lock.fileno()).st_nlink:  # Another test's compiler may have deleted it.
                yield lock
                return


@pytest.mark.usefixtures("stand_in")
def test_the_process_waits_its_turn():
    with the_lock() as lock:
        command = [sys.executable, "-m", worker.__name__, "tpu", "v3-8"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            first = process.stdout.readline()
            lock.close()
            rest, _ = process.communicate()
    assert json.loads(first) == {"waits_for": worker.LOCK}
    assert json.loads(rest.splitlines()[-1]) == {"devices": 8}


@pytest.mark.usefixtures("stand_in")
def test_the_process_leaves_no_lock_file_to_other_users():
    with compiler.started(TpuType.parse("v3-8")):
        descriptor = os.open(worker.LOCK, os.O_RDONLY)
    with os.fdopen(descriptor):
        assert os.fstat(descriptor).st_nlink == 0


@pytest.mark.parametrize(
    ("answer", "is_out_of_memory", "gib"),
    [
        ({"error": "Ran out of memory in memory space hbm. Used 21.5G of 15.75G hbm."}, True, 21.5),
        ({"error": "Ran out of memory in memory space vmem. Used 32M.\n\nhbm: 2G"}, False, 0),
        ({"hbm_bytes": 15.9 * 2**30, "flops": 1}, True, 15.9),
        ({"hbm_bytes": 15.7 * 2**30, "flops": 1}, False, 15.7),
    ],
)
def test_out_of_memory_means_the_hbm_that_a_program_can_use(answer, is_out_of_memory, gib):
    verdict = compiler.Verdict.from_answer({"seconds": 1} | answer, TpuType.parse("v5e-8"))
    assert verdict.is_out_of_memory == is_out_of_memory
    assert (verdict.hbm_bytes or 0) / 2**30 == pytest.approx(gib)


@pytest.mark.usefixtures("stand_in")
def test_a_crash_is_an_error_with_its_last_words(capsys, monkeypatch):
    monkeypatch.setenv("STAND_IN_CRASHES", "1")
    (finding,) = report_of(capsys, *own(), "--graphs=eval", "--tpu-type=v2-8")["findings"]
    assert "code 134" in finding["problem"]
    assert "Check failed: something" in finding["problem"]


def test_without_the_extra_it_says_what_was_skipped(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "libtpu", None)
    assert (
        check.in_this_process([*own(), "--graphs=train", "--tpu-type=v5e-8", "--find-batch-size"])
        == 0
    )
    said = capsys.readouterr().out
    assert "skipped: The TPU's compiler, and so memory and the search for a batch size." in said
    assert requirements.missing("tpu") in said
    assert "and not compiled" in said
