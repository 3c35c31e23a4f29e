"""Runs on `gs://`, through TensorFlow's real client and a mock on loopback that counts bytes."""

import http.client
import json
import pathlib
import subprocess
import sys
import uuid

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimator_kit as ek
import input_fns
from estimator_kit import info, predict, train
from tests.input_fns.support import example, write, write_records
from tests.training.support import counter, numbers


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    authority = tmp_path_factory.mktemp("bucket") / "authority.pem"
    command = [sys.executable, pathlib.Path(__file__).with_name("bucket.py"), authority]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as mock,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            port = int(mock.stdout.readline())
            patch.setenv("https_proxy", f"http://127.0.0.1:{port}")
            patch.setenv("CURL_CA_BUNDLE", str(authority))
            patch.setenv("GOOGLE_AUTH_TOKEN_FOR_TESTING", "none")
            yield port
        finally:
            mock.kill()


@pytest.fixture
def bucket(port):
    return f"gs://{uuid.uuid4().hex}"


@pytest.fixture
def requests(port):
    """Returns the kind, the object and the bytes of each request since it was last called."""

    def requests():
        (connection := http.client.HTTPConnection("127.0.0.1", port)).request("GET", "/log")
        return json.load(connection.getresponse())

    return requests


def test_training_resuming_pruning_and_exporting(bucket, requests, tmp_path, capsys):
    table = "x,label\n" + "".join(f"{i % 2 + i / 99},{i % 2}\n" for i in range(32))
    for place in (bucket, tmp_path):
        flags = [f"--train-data={write(f'{place}/a.csv', table)}", f"--model-dir={place}/run"]
        flags += ["--seed=1", "--save-checkpoints-steps=2", "--keep-checkpoints=2"]
        assert train.main([*flags, "--max-steps=4"]) == train.main([*flags, "--max-steps=8"]) == 0
    names = tf.io.gfile.listdir(f"{bucket}/run")
    assert [x for x in names if x.endswith(".index")] == [
        "model.ckpt-6.index",
        "model.ckpt-8.index",
    ]
    assert not [name for name in names if "tmp" in name or "temp" in name]
    ours, local = (ek.Predictor(f"{place}/run") for place in (bucket, tmp_path))
    np.testing.assert_array_equal(ours({"x": [0.3]})["logits"], local({"x": [0.3]})["logits"])

    export = ours.path.removeprefix(f"{bucket}/")
    written = [name for kind, name, _ in requests() if kind == "write" and name.startswith(export)]
    assert written[-1] == f"{export}/saved_model.pb"
    assert f"{export}/variables/variables.index" in written

    capsys.readouterr()
    assert predict.main([f"--model-dir={bucket}/run", f"--data={bucket}/a.csv"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 32
    assert info.main([f"{bucket}/run"]) == 0
    assert not [each for each in requests() if each[0] == "write"]


def layers(features, mode, params):
    for number in range(20):
        tf.get_variable(f"layer_{number}", [5 << 18], initializer=tf.zeros_initializer())
    return counter()(features, mode, params)


def embeddings(features, mode, params):
    in_five = tf.fixed_size_partitioner(5)
    tf.get_variable("words", [17 << 20], initializer=tf.zeros_initializer())
    for name in ("towns", "users"):
        tf.get_variable(name, [4 << 20], initializer=tf.zeros_initializer(), partitioner=in_five)
    return counter()(features, mode, params)


@pytest.mark.exhaustive
@pytest.mark.parametrize("large", [layers, embeddings])
@pytest.mark.parametrize("start", ["resume", "warm start"])
def test_a_start_reads_a_checkpoint_of_100_mib_once(bucket, requests, start, large):
    def run(folder, **options):
        options = ek.Options(model_dir=folder, mode="train", **options)
        return ek.train_and_evaluate(large, numbers, None, options)

    run(f"{bucket}/first", max_steps=1)
    requests()
    if start == "resume":
        assert run(f"{bucket}/first", max_steps=2).global_step == 2
    else:
        run(f"{bucket}/second", max_steps=1, init_checkpoint=f"{bucket}/first")
    read = [
        size for kind, name, size in requests() if kind == "read" and "first/model.ckpt-1." in name
    ]
    assert 1 <= sum(read) / (100 << 20) <= 1.01


@pytest.mark.exhaustive
@pytest.mark.parametrize("spec", ["{}/part@{}.gz", "{}/part-*", "{}"])
def test_opening_records_costs_the_same_for_any_number_of_shards(bucket, requests, tmp_path, spec):
    random, costs = np.random.default_rng(0), []
    records = [example(x=random.random(100), label=i % 2) for i in range(50)]
    shard = pathlib.Path(write_records(tmp_path / "shard", records, "GZIP")).read_bytes()
    for count in (16, 64):
        for number in range(count):
            write(f"{bucket}/{count}/part-{number:05}-of-{count:05}.gz", shard)
        requests()
        source = input_fns.open_source(spec.format(f"{bucket}/{count}", count))
        asked = requests()
        costs.append((len(asked), sum(size for _, _, size in asked) / len(shard)))
    assert costs[1][1] == costs[0][1] <= 6
    assert costs[1][0] <= costs[0][0] + 3
    assert source.num_examples == 64 * 50
