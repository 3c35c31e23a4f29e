"""`check` as people start it: on flags, and on scripts in processes of their own."""

import json
import pathlib

import numpy as np
import pytest

from estimator_kit import check
from tests import forking, support
from tests.checking.support import own, report_of, rules_in

SCRIPT = """\
import sys
import tensorflow as tf

def input_fn(params):
    records = tf.data.TFRecordDataset("rows.tfrecord").repeat()
    return records.map(lambda _: tf.ones([3])).batch(params["batch_size"], drop_remainder=True)

def model_fn(features, mode, params):
    loss = tf.reduce_mean(tf.layers.dense(features, 1))
    optimizer = tf.contrib.tpu.CrossShardOptimizer(tf.train.AdamOptimizer())
    sent = loss if "--faulty" in sys.argv else features
    metrics = (lambda x: {"mean": tf.metrics.mean(x)}, [sent])
    train_op = optimizer.minimize(loss, tf.train.get_global_step()) if mode == "train" else None
    return tf.contrib.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op, eval_metrics=metrics)

print("Hello")
cluster = tf.contrib.cluster_resolver.TPUClusterResolver(sys.argv[1])
config = tf.contrib.tpu.RunConfig(cluster=cluster, model_dir="run")
sizes = {"train_batch_size": 16, "eval_batch_size": 8}
estimator = tf.contrib.tpu.TPUEstimator(model_fn, config=config, **sizes)
try:
    if "--both" in sys.argv:
        specs = tf.estimator.TrainSpec(input_fn, 5), tf.estimator.EvalSpec(input_fn, steps=None)
        tf.estimator.train_and_evaluate(estimator, *specs)
    estimator.train(input_fn, max_steps=5)
except Exception:
    pass
open("went on", "w")
"""


@pytest.fixture
def script(tmp_path):
    def run(*arguments, text=SCRIPT):
        (tmp_path / "job.py").write_text(text)
        (tmp_path / "rows.tfrecord").touch()
        done = forking.python("-m", "estimator_kit.check", *arguments, cwd=tmp_path)
        assert sorted(path.name for path in tmp_path.iterdir()) == ["job.py", "rows.tfrecord"]
        return done

    return run


@support.needs_pjrt
def test_a_script_that_uses_jax_leaves_libtpu_to_the_compiler(tmp_path):
    (tmp_path / "job.py").write_text(
        "import os, jax\n"
        "jax._src.xla_bridge.make_tpu_client = lambda *_: os._exit(9)\n"
        "print('Found', jax.devices()[0].platform)\n"
    )
    assert support.python("job.py", cwd=tmp_path, JAX_PLATFORMS="").returncode == 9
    done = support.python("-m", "estimator_kit.check", "job.py", cwd=tmp_path, JAX_PLATFORMS="")
    assert "Found cpu" in done.stderr


def test_a_script_stops_at_its_first_call_and_stdout_is_the_reports(script):
    done = script("--json", "--tf1", "job.py", "local", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["findings"], report["lowered"]) == (0, [], ["train", "eval"])
    assert "Hello" in done.stderr


def test_a_scripts_faults_and_its_local_paths_for_a_remote_tpu(script):
    done = script("--tf1", "job.py", "grpc://tpu.invalid:8470", "--faulty", "--both")
    assert done.returncode == 1, done.stderr
    assert "job.py:5: error [local-path] in train, eval\n  rows.tfrecord is on" in done.stdout
    assert "The model directory run is on this machine" in done.stdout
    assert "job.py:9: error [outfeed] in eval" in done.stdout
    assert "error [steps] in eval" in done.stdout
    assert done.stdout.endswith("Not ready: 4 errors and no warnings.\n")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("arguments", "cores"),
    [(["job.py", "virtual://2"], 2), (["--tpu=pjrt://cpu:4", "job.py", "grpc://tpu.invalid:1"], 4)],
)
def test_a_script_has_the_cores_of_its_address(script, arguments, cores):
    done = script("--tf1", "--graphs=train", *arguments)
    assert (done.returncode, f"for {cores} cores" in done.stderr) == (0, True), done.stdout


PARALLEL = """\
import library
import tensorflow.compat.v1 as tf

E, columns = tf.estimator.tpu, tf.tpu.experimental
embedded = [columns.embedding_column(tf.feature_column.categorical_column_with_identity("a", 9), 2)]

def input_fn(params):
    ones = tf.ones([params["batch_size"], 2], tf.int64)
    return tf.data.Dataset.from_tensors(({"a": tf.sparse.from_dense(ones)}, ones)).repeat()

def model_fn(features, labels, mode, params):
    rows = tf.keras.layers.DenseFeatures(embedded)(features) if SPEC else tf.to_float(labels)
    loss = tf.reduce_mean(tf.layers.dense(library.squash(rows), 1))
    optimizer = tf.tpu.CrossShardOptimizer(tf.train.AdamOptimizer())
    step = optimizer.minimize(loss, tf.train.get_global_step())
    return E.TPUEstimatorSpec(mode, None, loss, step)

def train(spec, input_fn=input_fn, **settings):
    global SPEC
    SPEC = spec
    config = E.RunConfig(E.TPUConfig(per_host_input_for_training=3, **settings), model_dir="run")
    made = E.TPUEstimator(model_fn, config=config, train_batch_size=4, embedding_config_spec=spec)
    made.train(input_fn, steps=1)
"""


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "call",
    [
        "adam = columns.AdamParameters(0.1)\n"
        "train(E.experimental.EmbeddingConfigSpec(embedded, adam), num_shards=2)",
        "dense = lambda params: input_fn(params).map(lambda x, y: (y, y))\n"
        "train(None, dense, num_cores_per_replica=2, input_partition_dims=[[1, 2], None])",
    ],
    ids=["embeddings", "partitions"],
)
def test_only_the_fault_in_a_library_is_found_and_at_the_users_line(tmp_path, call):
    (tmp_path / "site/library-1.dist-info").mkdir(parents=True)
    (tmp_path / "site/library.py").write_text(
        "import tensorflow as tf\n"
        "def squash(x): return x + tf.ensure_shape(tf.numpy_function(abs, [x], x.dtype), x.shape)"
    )
    (tmp_path / "job.py").write_text(f"import sys; sys.path.append('site')\n{PARALLEL}{call}")
    done = forking.python("-m", "estimator_kit.check", "--json", "job.py", cwd=tmp_path)
    assert done.stdout, done.stderr[-2000:]
    found = [(x["rule"], x["file"], x["line"]) for x in json.loads(done.stdout)["findings"]]
    assert found == [("op", str(tmp_path / "job.py"), 14)], done.stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("import sys; sys.exit(0)", "ended without calling"),
        ("raise KeyError('oops')", "KeyError: 'oops'"),
        (
            "import tensorflow as tf; tf.estimator.Estimator(lambda features: 0, 'run').train(0)",
            "Estimator.train first",
        ),
    ],
    ids=["ends", "fails", "plain"],
)
def test_a_script_that_calls_no_tpu_estimator(script, text, words):
    done = script("job.py", text=text)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_help_imports_no_tensorflow():
    done = support.python("-X", "importtime", "-m", "estimator_kit", "check", "--help")
    assert "--find-batch-size" in done.stdout
    assert " tensorflow" not in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--find-batch-size"], "and a --tpu-type"),
        (["--tpu-typ=v3-8"], "Did you mean --tpu-type?"),
        (["--tpu-type"], "expected one argument"),
        (["--graphs=train,serve"], "--graphs takes"),
        (["--model=nothing"], "no choice 'nothing'"),
    ],
)
def test_bad_flags(capfd, flags, words):
    assert check.main(flags) == 2
    assert words in capfd.readouterr().err


def test_flags_with_a_remote_tpu_name_each_local_path(capsys, tmp_path):
    with support.tf.io.TFRecordWriter(str(tmp_path / "a.tfrecord")) as writer:
        for label in range(16):
            example = support.tf.train.Example()
            example.features.feature["x"].float_list.value.append(label)
            example.features.feature["label"].int64_list.value.append(label % 2)
            writer.write(example.SerializeToString())
    flags = [f"--train-data={tmp_path}/a.tfrecord", f"--model-dir={tmp_path}/run", "--graphs=train"]
    assert rules_in(report_of(capsys, *flags, "--tpu=local")) == []
    remote = report_of(capsys, *flags, "--use-tpu", "--tpu=grpc://tpu.invalid:8470")
    assert rules_in(remote) == ["local-path"] * 2
    assert not (tmp_path / "run").exists()


def test_an_own_model_fn_that_would_drop_examples(capsys, tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones((20, 4), np.float32), y=np.ones((20, 1), np.float32))
    flags = [own()[0], *(f"--{split}-data={tmp_path}/a.npz" for split in ("train", "eval"))]
    findings = report_of(capsys, *flags, "--graphs=train")["findings"]
    assert any("only 16 of the 20" in finding["problem"] for finding in findings)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--model=mlp --optimizer=adam --microbatches=2 --dropout=0.1 --seed=1 --clip-norm=1",
        "--model=fashion_cnn --precision=bfloat16 --moving-average-decay=0.9 --tpu=virtual://2",
    ],
)
def test_built_in_models_raise_nothing(capsys, tmp_path, flags):
    report = report_of(capsys, *flags.split(), f"--model-dir={tmp_path}")
    assert (report["findings"], report["lowered"]) == ([], ["train", "eval", "predict"])
    assert not list(pathlib.Path(tmp_path).iterdir())
