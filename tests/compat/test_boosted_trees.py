"""Boosted trees, against what TensorFlow 1.15 gave for the same programs and files."""

import ast
import os
import re
import subprocess

import numpy as np
import pytest
import tensorflow as tf

from estimator_kit.compat.boosted_trees import kernel_table, messages, sketches, store
from tests import forking, support
from tests.compat.legacy import recorded

PROGRAMS = recorded.HERE / "programs"


def run(code, folder, *flags, **environment):
    (folder / "script.py").write_text(code)
    return forking.python("-m", "estimator_kit.run", *flags, "script.py", cwd=folder, **environment)


def test_the_kernels_give_the_same_bits(tmp_path):
    recorded.assert_as_under_1_15("tree_kernels", tmp_path)


def test_an_old_export_predicts_and_an_old_graph_trains(tmp_path):
    recorded.assert_as_under_1_15("tree_files", tmp_path, "export", "training_graph")


def test_transforms_op_loads_within_a_function(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def bucketize(ages):
        inputs = [ages, tf.constant([18.0, 40, 65])]
        op = ages.graph.create_op("BoostedTreesBucketize", inputs, attrs={"num_features": one})
        return op.outputs[0] + 1

    one, module = tf.compat.v1.AttrValue(i=1), tf.Module()
    module.bucketize = bucketize
    tf.saved_model.save(module, str(tmp_path))
    buckets = tf.saved_model.load(str(tmp_path)).bucketize([5, 18, 30, 64, 90.0, np.nan])
    assert buckets.numpy().tolist() == [1, 1, 2, 3, 3, 1]


def test_the_trees_of_tensorflow_2_have_several_logits_and_split_on_equality():
    def leaf(*logits):
        return {"leaf": {"vector": {"value": logits}}}

    split = {"feature_id": 1, "dimension_id": 1, "value": 3, "left_id": 1, "right_id": 2}
    trees = [[{"categorical_split": split}, leaf(1, 2), leaf(3, 4)], [leaf(10, 20)]]
    message = messages.TreeEnsemble(trees=[{"nodes": x} for x in trees], tree_weights=[1, 0.5])
    handle = store.handle("", "several_logits", None)
    kernel_table.KERNELS["BoostedTreesCreateEnsemble"](
        handle, np.int64(0), message.SerializeToString()
    )
    features = [tf.constant([[3], [0], [3]]), tf.constant([[3, 2], [0, 3], [3, 4]])]
    logits = kernel_table.KERNELS["BoostedTreesPredict"](handle, features, 2)
    assert logits.numpy().tolist() == [[8, 14], [6, 12], [8, 14]]


def test_trees_that_were_never_created_say_so():
    with pytest.raises(tf.errors.InvalidArgumentError, match="Restore a checkpoint"):
        kernel_table.KERNELS["BoostedTreesSerializeEnsemble"](store.handle("", "no_trees", None))


def test_a_sketch_finds_the_quantiles_of_the_numbers_among_nan():
    values = np.random.default_rng(0).lognormal(size=50_000).astype(np.float32)
    values[::7] = np.nan
    found = sketches.summarize(values, np.ones_like(values), 0.01).quantiles(11)
    numbers = np.sort(values[~np.isnan(values)])
    ranks = np.searchsorted(numbers, found) / len(numbers)
    np.testing.assert_allclose(ranks, np.linspace(0, 1, 11), atol=0.01)


def test_without_the_download_the_error_names_it(tmp_path):
    code = "import tensorflow as tf; tf.estimator.BoostedTreesRegressor"
    done = run(code, tmp_path, ESTIMATOR_KIT_CONTRIB=str(tmp_path))
    assert "Run: estimator-kit install-contrib" in done.stderr


@pytest.mark.third_party
@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=[] if number < 2 else [pytest.mark.exhaustive])
        for number, case in enumerate(recorded.fixture("tree_estimators"))
    ],
)
def test_training_gives_the_same_trees(tmp_path, case):
    recorded.assert_as_under_1_15("tree_estimators", tmp_path, case)


@pytest.mark.third_party
def test_an_old_checkpoint_predicts_and_trains_on(tmp_path):
    recorded.assert_as_under_1_15("tree_files", tmp_path, "checkpoint")


@pytest.mark.third_party
def test_a_new_export_serves_without_the_kit_and_1_15_trains_on(tmp_path):
    program, folder = PROGRAMS / "tree_files.py", tmp_path / "model"
    support.run_legacy("--tf1", program, "write", folder, start=forking.python)
    expected = recorded.fixture("tree_files")
    code = (
        "import tensorflow as tf, sys, runpy; sys.modules['tensorflow'] = tf.compat.v1\n"
        f"sys.path.append({str(PROGRAMS)!r}); tf.compat.v1.disable_eager_execution()\n"
        f"runpy.run_path({str(program)!r}, run_name='__main__')"
    )
    answers = [forking.python("-c", code, "serve", folder).stdout]
    if old := os.environ.get("OLD_PYTHON"):
        answers.append(on_1_15(old, program, "serve", folder))
        resumed = ast.literal_eval(on_1_15(old, program, "resume", folder))
        assert recorded.leaves(resumed) == pytest.approx(
            recorded.leaves(expected["checkpoint"][1]["trees"]), abs=1e-5
        )
    for answer in answers:
        np.testing.assert_allclose(ast.literal_eval(answer), expected["export"], rtol=1e-6)


def on_1_15(environment, *arguments):
    command = [f"{environment}/bin/python", "-E", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.third_party
def test_the_example_of_the_docs_runs_as_a_program_for_tensorflow_2(tmp_path):
    page = (recorded.HERE.parents[2] / "docs/boosted-trees.md").read_text()
    (code,) = re.findall(r"(?ms)^```py\n(.*?)^```", page)
    done = run(f"{code}from tensorflow.estimator import BoostedTreesRegressor", tmp_path)
    assert (done.returncode, done.stdout) == (0, "1.0\n"), done.stderr[-2000:]


@pytest.mark.third_party
@pytest.mark.exhaustive
def test_the_auc_on_adult(tmp_path):
    program = PROGRAMS / "tree_adult.py"
    done = support.run_legacy("--tf1", program, os.environ["ADULT_DIR"], "batches", "30")
    assert float(done.stdout.split()[1]) == pytest.approx(0.92604, abs=2e-4)  # From 1.15.5.
