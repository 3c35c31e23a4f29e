"""Where the weights come from, and what is said when they do not."""

import contextlib
import http.server
import pathlib
import pickle
import threading

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

from estimator_kit import train
from tests import support
from tests.pretrained import tiny_bert as tiny
from tests.pretrained.support import refusal, trained, write_csv

DATA = ["--train-data=a.csv", "--text-column=text"]
FLAGS = ["--pretrained=model", *DATA, "--learning-rate=0", "--max-steps=1", "--mode=train"]
THEIRS = "bert.encoder.layer.1.intermediate.dense.weight"
OURS = "bert/encoder/layer_1/intermediate/dense/kernel"


@pytest.fixture(autouse=True)
def model(tmp_path):
    write_csv(tmp_path / "a.csv", ["text", "label"], zip(tiny.TEXTS, "abca", strict=True))
    return tiny.write(tmp_path / "model")


def test_shards_of_bfloat16_without_a_prefix_load(model):
    halved = {
        k.removeprefix("bert."): x.astype(tf.bfloat16.as_numpy_dtype)
        for k, x in tiny.weights().items()
    }
    (model / "model.safetensors").unlink()
    for shard in range(2):
        path = model / f"model-0000{shard + 1}-of-00002.safetensors"
        safetensors.numpy.save_file(dict(list(halved.items())[shard::2]), path)
    trained(*FLAGS)
    expected = np.float32(halved[THEIRS.removeprefix("bert.")].T)
    np.testing.assert_array_equal(support.checkpoint("run")[OURS], expected)


@pytest.mark.exhaustive
def test_excluded_variables_stay_random():
    trained(*FLAGS, "--init-exclude=layer_1")
    found = support.checkpoint("run")
    assert found[OURS].std() < 0.03 < 0.2 < found[OURS.replace("_1", "_0")].std()


def test_init_checkpoint_takes_safetensors_and_wins(tmp_path, capsys):
    given = {THEIRS: np.arange(24 * 16.0).reshape(24, 16), "output_bias": np.ones(5, np.float32)}
    safetensors.numpy.save_file(given, "other.safetensors")
    trained(*FLAGS, "--init-checkpoint=other.safetensors")
    report = "".join(capsys.readouterr())
    assert f"loaded  {OURS} from {THEIRS}" in report
    assert "skipped output_bias: [5] in the checkpoint, and [3] here" in report
    found = support.checkpoint("run")
    np.testing.assert_array_equal(found[OURS], given[THEIRS].T)
    np.testing.assert_array_equal(found["output_bias"], tiny.weights()["classifier.bias"])


@pytest.mark.exhaustive
@pytest.mark.parametrize(("names", "rows"), [("CaB", [1, 2, 0]), ("abx", None)])
def test_a_classifier_goes_by_the_names_of_its_classes(model, names, rows):
    tiny.write(model, id2label=dict(enumerate(names)))
    trained(*FLAGS)
    found = support.checkpoint("run")
    expected = tiny.weights()["classifier.bias"][rows] if rows else np.zeros(3)
    np.testing.assert_array_equal(found["output_bias"], expected)
    if rows:
        np.testing.assert_array_equal(
            found["output_weights"], tiny.weights()["classifier.weight"][rows]
        )


@pytest.mark.exhaustive
def test_a_run_goes_on_with_a_moved_model_but_not_with_another(model, tmp_path, capsys):
    trained(*FLAGS)
    tiny.write(tmp_path / "other", num_attention_heads=4)
    again = [*FLAGS, "--max-steps=2", "--model-dir=run"]
    assert train.main([*again, "--pretrained=other"]) == 2
    assert "began with model" in capsys.readouterr().err
    assert train.main([*again, f"--pretrained={model.rename(tmp_path / 'moved')}"]) == 0
    assert train.main([*FLAGS, "--pretrained=moved", "--model-dir=moved"]) == 2


def test_other_weights_of_the_same_architecture_are_refused(model, tmp_path, capsys):
    trained(*FLAGS)
    tiny.write(other := tmp_path / "other")
    changed = {name: x + 1 for name, x in tiny.weights().items()}
    safetensors.numpy.save_file(changed, other / "model.safetensors")
    again = [*FLAGS, "--max-steps=2", "--model-dir=run"]
    assert train.main([*again, "--pretrained=other"]) == 2
    assert "give --pretrained=run to resume" in capsys.readouterr().err
    assert train.main([*again, "--pretrained=run"]) == 0


class Touches:
    def __reduce__(self):
        return pathlib.Path.touch, (pathlib.Path("unpickled"),)


def test_a_pickle_is_never_opened(model, capsys):
    (model / "model.safetensors").unlink()
    (model / "pytorch_model.bin").write_bytes(pickle.dumps(Touches()))
    assert "pytorch_model.bin is a pickle" in refusal(capsys, *FLAGS)
    assert not pathlib.Path("unpickled").exists()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", None, "it has no config.json"),
        ("config.json", b"{", "its config.json is damaged"),
        ("config.json", b'{"model_type": "roberta"}', "its architecture is roberta"),
        ("config.json", b'{"model_type": "bert"}', "its weights do not fit its config"),
        ("vocab.txt", None, "no tokenizer.json and no vocab.txt"),
        ("vocab.txt", b"a\nb\n", "lacks [UNK]"),
        ("tokenizer.json", b'{"model": 1}', "tokenizer.json is damaged"),
        ("model.safetensors", None, "it has no model.safetensors"),
        ("model.safetensors", b"version 1\noid sha256:0\n", "git lfs pull"),
    ],
)
def test_a_damaged_folder_gets_one_message(model, capsys, file, content, message):
    (model / file).unlink(missing_ok=True)
    if content:
        (model / file).write_bytes(content)
    assert message in refusal(capsys, *FLAGS, "--sequence-length=8")


@pytest.mark.parametrize(
    ("name", "message"), [("./modle", "there is no folder"), ("model/vocab.txt", "is a file")]
)
def test_a_wrong_path_gets_one_message(capsys, name, message):
    assert message in refusal(capsys, *DATA, f"--pretrained={name}")


class HasNothing(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    do_HEAD = do_GET


def test_a_name_that_the_hub_lacks_gets_one_message(tmp_path):
    with contextlib.ExitStack() as stack:
        hub = stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), HasNothing))
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        stack.callback(hub.shutdown)
        done = support.python(
            *["-m", "estimator_kit.train", *DATA, "--pretrained=nobody/nothing", "--model-dir=run"],
            HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}",
            HF_HOME=str(tmp_path / "cache"),
        )
    assert done.returncode == 2
    assert "nobody/nothing is no folder here" in done.stderr
    assert "Traceback" not in done.stderr
    assert not pathlib.Path("run").exists()
