"""Folders in the form in which Google published BERT, in and out."""

import pathlib
import shutil

import numpy as np
import pytest

from tests import support
from tests.compat.legacy import bert_job
from tests.pretrained.support import predicted, trained, write_csv

FIXTURES = pathlib.Path(bert_job.__file__).parent / "fixtures"
FLAGS = ["--pretrained=original", "--train-data=a.csv", "--text-column=sentence"]
FLAGS += ["--sequence-length=8"]


@pytest.fixture(autouse=True)
def _original(tmp_path):
    bert_job.write_inputs(tmp_path)
    rows = [line.split("\t") for line in (tmp_path / "train.tsv").read_text().splitlines()]
    write_csv(tmp_path / "a.csv", ["sentence", "label"], [(x[3], x[1]) for x in rows])
    (folder := tmp_path / "original").mkdir()
    (tmp_path / "config.json").rename(folder / "bert_config.json")
    (tmp_path / "vocab.txt").rename(folder / "vocab.txt")
    for path in FIXTURES.glob("bert.ckpt.*"):
        shutil.copy(path, folder / path.name.replace("bert", "bert_model"))


def probabilities():
    return [row["probabilities"] for row in predicted("test.tsv")]


def test_it_predicts_what_bert_tensorflow_did_under_1_15():
    trained(*FLAGS, "--learning-rate=0", "--max-steps=1")
    expected = np.loadtxt(FIXTURES / "bert_predictions.tsv")
    np.testing.assert_allclose(probabilities(), expected, rtol=0, atol=1e-5)


@pytest.mark.exhaustive
@pytest.mark.third_party
def test_bert_tensorflow_loads_a_fine_tuned_model(tmp_path):
    trained(*FLAGS, "--learning-rate=0.01", "--max-steps=10")
    files = ["--bert_config_file=run/bert_config.json", "--vocab_file=run/vocab.txt"]
    script = bert_job.classifier("--do_predict", "--init_checkpoint=run/model.ckpt-10", *files)
    support.run_legacy("--tf1", *script, cwd=tmp_path)
    theirs = np.loadtxt("classifier/test_results.tsv")
    assert not np.allclose(theirs, np.loadtxt(FIXTURES / "bert_predictions.tsv"), atol=0.01)
    np.testing.assert_allclose(probabilities(), theirs, rtol=0, atol=1e-5)
