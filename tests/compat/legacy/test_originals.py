"""TensorFlow 1.15's own `tf.contrib`, which `make test-legacy` unpacks."""

import ast
import json
import re
import shutil

import numpy as np
import pytest

from estimator_kit.compat.legacy import refusals
from estimator_kit.compat.legacy.originals import missing_internals, wheels
from tests import forking, support
from tests.compat.legacy import recorded

pytestmark = pytest.mark.third_party

SLIM = pytest.mark.parametrize("slim", [True, False], ids=["with tf-slim", "alone"])
NEEDS_FFMPEG = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the program ffmpeg")


def run(code, folder):
    (folder / "script.py").write_text(f"import tensorflow as tf\n{code}")
    return forking.python("-m", "estimator_kit.run", "--tf1", "script.py", cwd=folder)


@pytest.mark.parametrize(
    ("program", "slim"),
    [
        ("contrib_values", True),
        ("contrib_values", False),
        ("original_estimators", True),
        ("original_kernels", False),
        ("original_ops", True),
        ("original_ops", False),
        ("original_sequences", False),
        ("original_tools", False),
        ("original_wals", False),
        pytest.param("original_ffmpeg", False, marks=NEEDS_FFMPEG),
    ],
)
def test_names_and_values(tmp_path, program, slim):
    recorded.assert_as_under_1_15(program, tmp_path, slim=slim)


@SLIM
def test_the_coverage_page_names_all_that_does_not_load(tmp_path, slim):
    def names(families):
        return {f"{family}.{x}" for family, text in families.items() for x in text.split()}

    every = names(recorded.fixture("contrib_names"))
    missing = every - names(recorded.results("contrib_names", tmp_path, slim=slim))
    page = (recorded.HERE.parents[2] / "docs/contrib.md").read_text()
    rows = re.findall(
        r"(?m)^\| `(\w+)` \| (.*) \|$", page.split("## What does not load")[1].split("##")[0]
    )
    assert missing == {f"{family}.{x}" for family, row in rows for x in re.findall(r"`(\w+)`", row)}
    assert f"{len(every - missing):,} of the {len(every):,}" in page


def test_a_missing_kernel_is_refused_by_name_from_inside_a_decoder(tmp_path):
    code = """
seq2seq = tf.contrib.seq2seq
class Decoder(seq2seq.BasicDecoder):
    def finalize(self, *_):
        tf.contrib.memory_stats.MaxBytesInUse()
cell, helper = tf.nn.rnn_cell.GRUCell(2), seq2seq.TrainingHelper(tf.ones([1, 2, 2]), [2])
seq2seq.dynamic_decode(Decoder(cell, helper, cell.zero_state(1, tf.float32)))
"""
    done = run(code, tmp_path)
    assert done.returncode == 1
    assert "The kernel MaxBytesInUse is gone from TensorFlow" in done.stderr
    assert "get_memory_info" in done.stderr


def test_each_op_of_contrib_has_a_kernel_or_says_what_to_use():
    advice, count = {}, 0
    for path in (wheels.folder() / "tensorflow/contrib").rglob("gen_*.py"):
        source = path.read_text()
        found = missing_internals.kernels_in(source)
        assert len(found) == source.count("_apply_op_helper("), path
        count += len(found)
        family = path.parts[path.parts.index("tensorflow", len(wheels.folder().parts)) + 2]
        advice.setdefault(family, set()).update(filter(None, map(refusals.reason, found.values())))
    assert count > 100
    assert [x for texts in advice.values() for x in texts if "nothing in its place" in x] == []
    for family in ("boosted_trees", "tensor_forest"):
        assert all(f"tf.contrib.{family}" in text for text in advice[family])


def test_no_handler_in_the_originals_can_swallow_that_refusal():
    """Those that catch everything, and do not raise again, must guard no call of a kernel."""
    guarded = {
        ast.unparse(call.func)
        for path in wheels.folder().rglob("*.py")
        if path.relative_to(wheels.folder()).parts[1] != "python"
        if re.search(r"except( (Base)?Exception\b.*)?:", text := path.read_text())
        for block in ast.walk(ast.parse(text))
        if isinstance(block, ast.Try)
        for handler in block.handlers
        if not handler.type or ast.unparse(handler.type) in ("Exception", "BaseException")
        if not any(isinstance(each, ast.Raise) for each in ast.walk(handler))
        for statement in block.body
        for call in ast.walk(statement)
        if isinstance(call, ast.Call)
    }
    assert "load_variable" in guarded
    # That one makes feeds, not ops.
    assert [name for name in guarded if re.search(r"gen_|_fn\b|ops\.[a-z]", name)] == ["feed_fn"]


def test_the_tutorials_read_mnist_files(tmp_path):
    images = np.arange(3 * 4).reshape(3, 2, 2)
    for prefix in ("train", "t10k"):
        support.write_idx_pair(tmp_path, prefix, images, [7, 8, 9])
    code = """
from tensorflow.examples.tutorials.mnist import input_data
data = input_data.read_data_sets(".", validation_size=1, source_url="file:///nowhere/")
print([data.train.labels.tolist(), (data.test.images * 255).round().tolist()])
"""
    found = json.loads(run(code, tmp_path).stdout.splitlines()[-1])
    assert found == [[8, 9], images.reshape(3, 4).tolist()]


def test_an_old_generated_proto_and_the_modules_of_tensorflow_2_stay_whole(tmp_path):
    code = """
from tensorflow.python.util import nest
before = set(vars(nest))
dir(tf.contrib.framework)
HParams = tf.contrib.training.HParams
print(HParams(HParams(rate=0.5, sizes=[1, 2]).to_proto()).to_json(sort_keys=True), before - set(vars(nest)))
"""
    assert run(code, tmp_path).stdout == '{"rate": 0.5, "sizes": [1, 2]} set()\n'


@support.needs_pjrt
def test_block_cells_and_a_crf_train_alike_on_each_back_end(tmp_path):
    code = """
import numpy as np
tpu = tf.contrib.tpu
def model_fn(features, labels, mode, params):
    cell = tf.contrib.rnn.MultiRNNCell([tf.contrib.rnn.LSTMBlockCell(3), tf.contrib.rnn.GRUBlockCell(2)])
    with tf.variable_scope("model", initializer=tf.constant_initializer(0.3)):
        scores = tf.stack(tf.nn.static_rnn(cell, tf.unstack(features, axis=1), dtype=tf.float32)[0], 1)
        score = tf.contrib.crf.crf_unary_score(labels, tf.fill(labels.shape[:1], 3), scores)
    loss, optimizer = -tf.reduce_mean(score), tf.train.GradientDescentOptimizer(0.5)
    optimizer = tpu.CrossShardOptimizer(optimizer) if params["use_tpu"] else optimizer
    return tpu.TPUEstimatorSpec(mode, loss=loss, train_op=optimizer.minimize(loss, tf.train.get_global_step()))
def input_fn(params):
    x = np.float32(np.random.RandomState(0).randn(4, 3, 1))
    return tf.data.Dataset.from_tensor_slices((x, np.int32(x[..., 0] > 0))).repeat().batch(params["batch_size"], True)
for address in ("", "virtual://2", "pjrt://cpu:2"):
    config = tpu.RunConfig(master=address, model_dir=address[:4] or "cpu")
    tpu.TPUEstimator(model_fn, config=config, use_tpu=bool(address), train_batch_size=4).train(input_fn, steps=4)
"""
    done = run(code, tmp_path)
    assert done.returncode == 0, done.stderr[-4000:]
    for other in ("virt", "pjrt"):
        support.assert_same_checkpoints(tmp_path / "cpu", tmp_path / other)


def test_threads_may_ask_for_a_family_at_once(tmp_path):
    code = """
from concurrent.futures import ThreadPoolExecutor
print(len(set(ThreadPoolExecutor(4).map(lambda _: tf.contrib.seq2seq.AttentionWrapper, range(4)))))
"""
    assert run(code, tmp_path).stdout == "1\n"


def test_forward_features_passes_keys_around_a_built_model_fn(tmp_path):
    code = """
import numpy as np, input_fns, model_fns, estimator_kit as ek
x, keys = np.float32(np.eye(5)), np.array(list("abcde"))
sgd = model_fns.optimizers.sgd(0.1)
model_fn = model_fns.model_fn_builder(model_fns.networks.mlp, model_fns.Classification(2), sgd)
model = tf.contrib.estimator.forward_features(tf.estimator.Estimator(model_fn, "run"), "key")
rows = lambda: tf.data.Dataset.from_tensor_slices(({"x": x, "key": keys}, [0, 1, 0, 1, 0])).batch(2)
assert model.train(rows).evaluate(rows)["examples"] == 5
assert b"".join(row["key"] for row in model.predict(rows)) == b"abcde"
inputs = {"x": tf.placeholder(tf.float32, [None, 5]), "key": tf.placeholder(tf.string, [None])}
receiver_fn = tf.estimator.export.build_raw_serving_input_receiver_fn(inputs)
export = model.export_saved_model("e", receiver_fn)
assert "".join(ek.Predictor(export.decode())({"x": x, "key": keys})["key"]) == "abcde"
"""
    done = run(code, tmp_path)
    assert done.returncode == 0, done.stderr
