"""A job that cannot fit in memory is refused before it starts, with the flag that helps."""

import contextlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

import estimator_kit as ek
from estimator_kit.compat.driver import step_memory
from estimator_kit.compat.driver.program import Program
from estimator_kit.contract.errors import UsageError
from estimator_kit.job import memory_checks
from estimator_kit.process import memory
from input_fns import input_fn_builder, open_source
from tests import forking
from tests.memory_limit import leaving

MIB = 1 << 20
TRAIN = """
import sys
import tensorflow as tf
from estimator_kit import train
from tests.memory_limit import leaving
tf.config.threading.set_intra_op_parallelism_threads(2)  # Each thread takes address space.
tf.config.threading.set_inter_op_parallelism_threads(2)
with leaving(mib=3000):
    sys.exit(train.main(sys.argv[1:]))
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    rows = "".join(f"shop{i},town{i % 3},{i % 2}\n" for i in range(40))
    (folder / "sales.csv").write_text(f"shop,town,label\n{rows}")
    np.savez(folder / "rows.npz", x=np.ones([40, 2], np.float32), y=np.arange(40) % 2)
    for name in ("green", "grey"):
        (folder / "photos" / name).mkdir(parents=True)
        Image.new("RGB", (1000, 750), name).save(folder / "photos" / name / "a.png")
    return folder


def trained(data, model_dir, flags):
    words = flags.replace("DATA", str(data)).split()
    return forking.python("-c", TRAIN, f"--model-dir={model_dir}", "--max-steps=1", *words)


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        # The weights take 1.3 GiB, and Adam's state twice that.
        ("DATA/sales.csv --id-columns=shop:20000000", "smaller N in --id-columns"),
        # A batch takes 160 MB, and its activations fifty times that.
        ("DATA/rows.npz --train-batch-size=10000000", "Lower --train-batch-size, or run"),
        ("DATA/photos --train-batch-size=24 --model=fashion_cnn", "Give --image-size"),
        ("DATA/rows.npz --eval-on-train --eval-batch-size=2000000000", "Lower --eval-batch-size"),
        ("DATA/rows.npz --train-batch-size=800000000 --use-tpu --tpu=virtual://2", "Lower --train"),
    ],
)
def test_a_job_that_cannot_fit_is_refused_and_writes_nothing(data, tmp_path, flags, advice):
    done = trained(data, tmp_path, f"--train-data={flags}")
    assert done.returncode == 2, done.stderr
    assert "error: There is not enough memory" in done.stderr
    assert "`ulimit -v` leaves" in done.stderr
    assert advice in done.stderr
    assert not list(tmp_path.glob("*.*"))


def test_the_advice_makes_the_photos_fit(data, tmp_path):
    flags = "--train-data=DATA/photos --train-batch-size=24 --model=fashion_cnn --image-size=32"
    done = trained(data, tmp_path, flags)
    assert done.returncode == 0, done.stderr
    assert "memory" not in done.stderr.lower()


@pytest.mark.exhaustive
def test_running_out_after_the_start_is_explained(tmp_path):
    def model_fn(features, mode):
        noise = tf.random.normal(features)  # No graph tells its size, which is a petabyte.
        loss = tf.reduce_sum(tf.get_variable("weight", []) * noise)
        step = tf.train.AdamOptimizer().minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

    def input_fn():
        return tf.data.Dataset.from_tensors([1 << 24, 1 << 24]).repeat()

    options = ek.Options(model_dir=str(tmp_path), max_steps=1)
    with pytest.raises(UsageError, match=r"not enough memory for the job.* Lower --train-batch"):
        ek.train_and_evaluate(model_fn, input_fn, None, options)


@pytest.fixture
def nothing_to_reuse(monkeypatch):
    """Hides the memory that earlier tests have freed."""
    monkeypatch.setattr(memory, "_kept_for_reuse", lambda: 0)


def check(master="", device=None, on_tpu=False, weights_mib=1 << 20):
    with tf.Graph().as_default(), tf.device(device):
        weights = tf.get_variable("weights", [weights_mib, MIB // 4])
        program = Program(None, [], weights.read_value(), None, master, None, [])
    program.on_tpu = on_tpu
    with leaving(mib=1000):
        memory_checks.check(program, print, print, ek.Options(), training=True)


@pytest.mark.parametrize(("left_mib", "freed_mib"), [(150, 0), (20, 1000)])
def test_room_is_kept_for_threads_which_cannot_reuse_memory(monkeypatch, left_mib, freed_mib):
    monkeypatch.setattr(memory, "_kept_for_reuse", lambda: freed_mib * MIB)
    with leaving(mib=left_mib):
        memory.require(140 * MIB, "the weights alone", "")
        with pytest.raises(UsageError, match=r"not enough memory .* `ulimit -v`"):
            memory.require(140 * MIB, "a session", "", new_threads=12)


@pytest.mark.parametrize("master", ["", "virtual://8", "pjrt://cpu:2"])
def test_weights_count_where_the_host_computes(master):
    with pytest.raises(UsageError, match="largest variable is weights, of 1048576x262144"):
        check(master, on_tpu=bool(master))


def test_weights_on_an_accelerator_or_another_machine_do_not_count(monkeypatch):
    for master in ("pjrt://tpu", "pjrt://gpu", "local", "grpc://127.0.0.1:1"):
        check(master, on_tpu=True)
    check("grpc://127.0.0.1:1", device="/job:ps/task:0")
    monkeypatch.setattr(memory_checks.tf.config, "get_visible_devices", lambda kind: [kind])
    check()


def test_a_job_that_may_not_fit_starts_with_a_warning(caplog):
    check(weights_mib=100)
    assert not caplog.text
    check(weights_mib=600)
    assert "Memory may run out in training with 600 MiB of variables" in caplog.text


def chain(depth):
    """Returns layers whose outputs take 1 MiB each."""
    values = tf.ones([4096, 64])
    for _ in range(depth):
        kernel = tf.Variable(lambda: tf.ones([64, 64]))
        values = tf.reshape(tf.nn.relu(tf.matmul(values, kernel) + 1), [4096, 64])
    return tf.reduce_sum(values)


def test_a_forward_pass_holds_two_layers_and_a_backward_pass_all(graph):
    loss = chain(depth=20)
    assert step_memory.least_bytes(graph, loss) // MIB <= 2
    gradients = tf.gradients(loss, tf.trainable_variables())
    assert 19 <= step_memory.least_bytes(graph, gradients) // MIB <= 22


def test_a_loops_body_counts_once_and_a_branch_not_at_all(graph, control_flow):
    def product():
        return tf.reduce_sum(tf.matmul(tf.ones([4096, 8]), tf.ones([8, 64])))

    loop = tf.while_loop(lambda total: total < 1e9, lambda total: total + product(), [0.0])
    assert step_memory.least_bytes(graph, loop) == MIB
    branch = tf.cond(tf.placeholder(tf.bool, []), product, lambda: 0.0)
    assert step_memory.least_bytes(graph, branch) == 0


@pytest.mark.exhaustive
def test_a_checkpoint_that_there_is_no_room_to_read_is_not_taken_for_damaged(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        table = tf.get_variable("table", [100, MIB // 4], initializer=tf.zeros_initializer())
        session.run(table.initializer)
        tf.train.Saver().save(session, str(tmp_path / "model.ckpt"), global_step=7)
    # In a process of its own, which has no freed memory to reuse.
    code = """
import sys
from estimator_kit.process import memory
from estimator_kit.storage import checkpoints
from tests.memory_limit import leaving
for require in (memory.require, lambda *_: None):  # The second lets the allocation itself fail.
    memory.require = require
    try:
        with leaving(mib=20):
            checkpoints.survey(sys.argv[1])
    except memory.Shortage as error:
        print(error)
print(checkpoints.survey(sys.argv[1]).newest.step)
"""
    done = forking.python("-c", code, str(tmp_path))
    foreseen, failed, step = done.stdout.splitlines()
    assert "That takes at least 100 MiB" in foreseen
    assert "not enough memory for reading the checkpoint" in failed
    assert step == "7"


def test_an_array_that_there_is_no_room_to_map_is_not_taken_for_damaged(tmp_path):
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, (2000, MIB))  # A sparse file.
    with leaving(mib=1000), pytest.raises(UsageError, match=r"not enough memory .* `ulimit -v`"):
        open_source(tmp_path / "x.npy")


@pytest.mark.parametrize("is_light", [True, False])
@pytest.mark.usefixtures("nothing_to_reuse")
def test_waiting_batches_count_only_behind_a_network_that_lets_them_pile_up(data, graph, is_light):
    input_fn = input_fn_builder(data / "photos", training=True)
    batches = input_fn({"batch_size": 25})  # Each takes 215 MiB.
    images = tf.data.make_initializable_iterator(batches).get_next()[0]["inputs"]
    if is_light:
        work = images[:, 0, 0]
    else:
        work = tf.nn.conv2d(images, tf.ones([1, 1, 3, 6]), padding="SAME")  # 430 MiB more.
    program = Program(None, [], work, None, "", None, [])
    outcome = (
        contextlib.nullcontext() if is_light else pytest.raises(UsageError, match="image-size")
    )
    with leaving(mib=700), outcome:
        memory_checks.check(program, print, input_fn, ek.Options(), training=True)
