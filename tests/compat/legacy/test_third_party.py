"""Other people's packages, unchanged. `make test-legacy` installs them and runs these."""

import json
import pathlib
import shutil

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, log_loss, ndcg_score

from tests import support
from tests.compat.legacy import bert_job
from tests.distribution.support import Job

pytestmark = pytest.mark.third_party

HERE = pathlib.Path(__file__).parent
ON_EACH = pytest.mark.parametrize(
    "device",
    [
        pytest.param([], id="cpu", marks=pytest.mark.exhaustive),
        pytest.param(["--use_tpu", "--tpu_name=virtual://8"], id="virtual"),
        pytest.param(["--use_tpu", "--tpu_name=pjrt://cpu:8"], id="pjrt", marks=support.needs_pjrt),
    ],
)


@pytest.fixture
def run(tmp_path):
    bert_job.write_inputs(tmp_path)
    return lambda *arguments: support.run_legacy("--tf1", *arguments, cwd=tmp_path)


def results(path):
    pairs = (line.split(" = ") for line in path.read_text().splitlines())
    return {name: float(value) for name, value in pairs}


@pytest.mark.exhaustive
@ON_EACH
def test_bert_pretraining(tmp_path, run, device):
    shape = ["--max_seq_length=16", "--max_predictions_per_seq=2"]
    run(
        *["-m", "bert.create_pretraining_data", "--input_file=corpus.txt", *shape],
        *["--output_file=corpus.tfrecord", "--vocab_file=vocab.txt"],
    )
    run(
        *["-m", "bert.run_pretraining", "--input_file=corpus.tfrecord", "--output_dir=out", *shape],
        *["--bert_config_file=config.json", "--do_train", "--do_eval", "--max_eval_steps=20"],
        *["--num_train_steps=60", "--num_warmup_steps=5", "--learning_rate=0.01", *device],
    )
    found = results(tmp_path / "out/eval_results.txt")
    assert found["global_step"] == 60
    assert found["masked_lm_loss"] < 0.9 * np.log(bert_job.CONFIG["vocab_size"])


@ON_EACH
def test_bert_classifier_trains_evaluates_and_predicts(tmp_path, run, device):
    run(*bert_job.classifier("--do_train", "--do_eval", "--do_predict", *device))
    found = results(tmp_path / "classifier/eval_results.txt")
    assert found["global_step"] == 8
    # BERT seeds nothing, so what it learns varies. Its metrics must match its predictions.
    probabilities = np.loadtxt(tmp_path / "classifier/test_results.tsv")
    labels = ["good" in line for line in (tmp_path / "test.tsv").read_text().splitlines()[1:]]
    assert found["eval_accuracy"] == pytest.approx(accuracy_score(labels, probabilities.argmax(1)))
    assert found["eval_loss"] == pytest.approx(log_loss(labels, probabilities[:, 1]), abs=1e-4)
    before, after = (support.checkpoint(tmp_path / f"classifier/model.ckpt-{n}") for n in (0, 8))
    assert not np.allclose(before["output_weights"], after["output_weights"], atol=1e-3)


@ON_EACH
def test_bert_predicts_as_under_1_15(tmp_path, run, device):
    run(
        *bert_job.classifier(
            "--do_predict", f"--init_checkpoint={HERE}/fixtures/bert.ckpt", *device
        )
    )
    np.testing.assert_allclose(
        np.loadtxt(tmp_path / "classifier/test_results.tsv"),
        np.loadtxt(HERE / "fixtures/bert_predictions.tsv"),
        rtol=0,
        atol=1e-5,
    )


@pytest.mark.exhaustive
@support.needs_pjrt
def test_bert_trains_through_pjrt_as_on_the_virtual_tpu(tmp_path, run):
    run(HERE / "programs/bert_steps.py", "virtual://8", "pjrt://cpu:8")
    support.assert_same_checkpoints(tmp_path / "0", tmp_path / "1", 1e-4)
    before, after = (support.checkpoint(tmp_path / name) for name in ("start", "1"))
    name = "bert/pooler/dense/kernel"
    assert (after["global_step"], np.abs(after[name] - before[name]).max() > 0.01) == (21, True)


@support.needs_pjrt
@pytest.mark.exhaustive
@pytest.mark.parametrize("hosts", [2, 4])
def test_bert_trains_on_several_hosts_as_on_one(tmp_path, run, hosts):
    run(script := HERE / "programs/bert_steps.py", "pjrt://cpu:8")
    shutil.copytree(tmp_path / "start", tmp_path / "pod")
    with Job(tmp_path) as job:
        for index in range(hosts):
            (folder := tmp_path / f"worker{index}").mkdir()
            shutil.copy(tmp_path / "config.json", folder)
        arguments = "--tf1", script, f"pjrt://cpu:{8 // hosts}", tmp_path / "pod"
        job.start(job.cluster(worker=hosts), "-m", "estimator_kit.run", *arguments)
        job.expect()
    alone, together = (support.checkpoint(tmp_path / name) for name in ("0", "pod"))
    for name, value in alone.items():
        # A key's bias has no true gradient, and Adam magnifies the rounding that it gets instead.
        tolerance = 1e-4 if name.endswith("key/bias") else 1e-5
        np.testing.assert_allclose(together[name], value, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.exhaustive
@pytest.mark.parametrize("program", ["classifier", "pretraining"])
def test_check_finds_no_false_error_in_bert(tmp_path, program):
    bert_job.write_inputs(tmp_path)
    script = bert_job.classifier("--do_train")
    if program == "pretraining":
        script = ["-m", "bert.run_pretraining", "--input_file=corpus.txt", "--output_dir=out"]
        script += ["--bert_config_file=config.json", "--max_seq_length=16", "--do_train"]
    arguments = ["--json", "--tf1", *script, "--use_tpu", "--tpu_name=local"]
    done = support.python("-m", "estimator_kit.check", *arguments, cwd=tmp_path)
    report = json.loads(done.stdout)
    assert done.returncode == 0
    # It gives tf.gradients to apply_gradients, which adds the replicas' up.
    assert [(x["rule"], pathlib.Path(x["file"]).name) for x in report["findings"]] == [
        ("gradient-summed", "optimization.py")
    ]
    graphs = ["train", "eval", "predict"] if program == "classifier" else ["train", "eval"]
    assert report["lowered"] == graphs
    assert not list(tmp_path.rglob("*.ckpt*"))


def test_ranking(tmp_path):
    found = json.loads(support.run_legacy(HERE / "programs/ranking.py", cwd=tmp_path).stdout)
    assert found["ndcg"] == pytest.approx(ndcg_score(found["relevance"], found["scores"]), abs=1e-3)
    relevance, scores = np.array(found["relevance"]), np.array(found["scores"])
    answerable = relevance.any(axis=1)
    assert ndcg_score(relevance[answerable], scores[answerable]) > 0.98
