import json
import pathlib
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow.compat.v1 as tf
from sklearn import metrics

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit import check
from model_fns import networks
from tests import support
from tests.pretrained import tiny_bert as tiny
from tests.pretrained.support import (
    DEVICES,
    fixture,
    on,
    predicted,
    refusal,
    trained,
    untrained_logits,
    write_csv,
)

EXPECTED = fixture("bert")
DATA = ["--train-data=a.csv", "--eval-data=a.csv", f"--sequence-length={tiny.LENGTH}"]
FLAGS = ["--pretrained=model", *DATA, "--text-column=text"]
UNCHANGED = ["--learning-rate=0", "--max-steps=1"]
QUICKLY = ["--learning-rate=0.01", "--max-steps=80", "--dropout=0", "--train-batch-size=8"]
REVIEWS = [
    (f"{start} {thing} was {word}", thing, word)
    for start in ("the", "a")
    for thing in ("film", "book")
    for word in ("good", "bad")
]


@pytest.fixture(autouse=True)
def model(tmp_path):
    write_csv(tmp_path / "a.csv", ["text", "label"], zip(tiny.TEXTS, "abca", strict=True))
    return tiny.write(tmp_path / "model")


def input_fn(table, **settings):
    source = input_fns.open_source(table, sequence_length=tiny.LENGTH, **settings)
    return input_fns.input_fn_builder(source, training=False)


@pytest.mark.parametrize("kind", ["texts", "pairs"])
def test_tokens_and_outputs_equal_those_of_transformers(model, kind):
    table = pd.DataFrame(tiny.TEXTS if kind == "texts" else tiny.PAIRS).rename(columns="c{}".format)
    fed = input_fn(table.assign(label=0), text_column=list(table), pretrained=model)
    features, _ = next(iter(fed({"batch_size": len(table)})))
    theirs = {"input_mask": "attention_mask", "segment_ids": "token_type_ids"}
    for name in ("input_ids", *theirs):
        assert features[name].numpy().tolist() == EXPECTED[kind][theirs.get(name, name)]
    found = untrained_logits(networks.bert, 3, model, fed)
    np.testing.assert_allclose(found, EXPECTED[kind]["logits"], atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.08)])
def test_the_command_s_export_takes_raw_text(device, precision, tolerance, capsys):
    scores = trained(*FLAGS, *UNCHANGED, f"--precision={precision}", *on(device))
    assert "2 of the 4 examples of a.csv. The model takes 16" in capsys.readouterr().err
    expected = np.array(EXPECTED["texts"]["logits"])
    loss = metrics.log_loss([0, 1, 2, 0], np.exp(expected) / np.exp(expected).sum(1)[:, None])
    assert scores["loss"] == pytest.approx(loss, abs=tolerance)
    shutil.copytree(next(pathlib.Path("run/export").iterdir()), "export")
    shutil.rmtree("model")
    np.testing.assert_allclose(
        ek.Predictor("export")(tiny.TEXTS)["logits"], expected, atol=tolerance
    )
    pathlib.Path("new.txt").write_text("\n".join(tiny.TEXTS), "utf-8")
    for data in ("a.csv", "new.txt"):
        found = [row["logits"] for row in predicted(data, "export")]
        np.testing.assert_allclose(found, expected, atol=tolerance)


def test_a_word_gets_the_outputs_of_its_first_token():
    rows = [(" ".join(x), " ".join(["B-X", "I-X", "O", "O"][: len(x)])) for x in tiny.SENTENCES]
    write_csv("a.csv", ["text", "label"], rows)
    scores = trained(*FLAGS, *UNCHANGED)
    answers = ek.Predictor("run")(tiny.SENTENCES)
    for found, expected in zip(answers["logits"], EXPECTED["words"], strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)
    tags = [[["B-X", "I-X", "O"][i] for i in np.argmax(x, 1)] for x in EXPECTED["words"]]
    assert answers["classes"].tolist() == tags
    assert [(x["words"], x["classes"]) for x in predicted("a.csv")] == list(
        zip(tiny.SENTENCES, tags, strict=True)
    )
    truth = [tag for _, label in rows for tag in label.split()]
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(truth, np.concatenate(tags)))


@pytest.mark.parametrize("device", DEVICES)
def test_it_learns_a_class(device):
    write_csv("a.csv", ["text", "label"], [(text, word) for text, _, word in REVIEWS])
    assert trained(*FLAGS, *QUICKLY, *on(device))["accuracy"] == 1
    predictor = ek.Predictor("run")
    assert predictor(["The book was BAD"])["classes"].tolist() == ["bad"]
    assert predictor([{"text": x[0], "id": 1} for x in REVIEWS[:2]])["classes"].tolist() == [
        "good",
        "bad",
    ]
    for wrong, message in [(("a", "b"), "no pairs"), ("a \ud83d", "half of a character")]:
        with pytest.raises(ek.UsageError, match=message):
            predictor([wrong])


@pytest.mark.exhaustive
def test_it_learns_several_labels_of_a_text():
    write_csv("a.csv", ["text", "label"], [(text, "|".join(rest)) for text, *rest in REVIEWS])
    trained(*FLAGS, *QUICKLY)
    assert [x["classes"] for x in predicted("a.csv")] == [sorted(rest) for _, *rest in REVIEWS]


def test_it_learns_a_score_for_a_pair():
    rows = [(thing, word, 1.5 * (word == "good") + (thing == "film")) for _, thing, word in REVIEWS]
    write_csv("a.csv", ["one", "other", "label"], rows)
    trained("--pretrained=model", *DATA, "--text-column=one,other", *QUICKLY)
    found = ek.Predictor("run")([("film", "good"), ("book", "bad")])["predictions"]
    np.testing.assert_allclose(found.ravel(), [2.5, 0], atol=0.2)


@pytest.mark.exhaustive
def test_the_recipe_needs_no_flag_and_decays_only_matrices():
    write_csv("a.csv", ["text", "label"], [(text, word) for text, _, word in REVIEWS] * 40)
    trained("--pretrained=model", "--train-data=a.csv", "--text-column=text", "--log-every-steps=1")
    rates = [rate for _, rate in support.scalars(pathlib.Path("run"), "learning_rate")]
    assert (len(rates), np.argmax(rates), rates[0]) == (30, 3, 0)
    assert rates[-1] < max(rates) / 20 < 1e-6
    # With so large an epsilon, only the decay moves a weight.
    decay = ["--weight-decay=0.5", "--epsilon=1e12", "--schedule=constant", "--warmup-steps=0"]
    trained(*FLAGS, "--learning-rate=1", "--max-steps=1", *decay, run="decayed")
    after, layer = support.checkpoint("decayed"), "bert.encoder.layer.0.output"
    for theirs, ours, factor in [
        ("dense.weight", "dense/kernel", 0.5),
        ("dense.bias", "dense/bias", 1),
        ("LayerNorm.weight", "LayerNorm/gamma", 1),
    ]:
        expected = factor * tiny.weights()[f"{layer}.{theirs}"].T
        np.testing.assert_allclose(
            after[f"bert/encoder/layer_0/output/{ours}"], expected, atol=1e-6
        )


def test_a_run_goes_on_without_the_folder_and_no_graph_holds_a_weight(model):
    flags = [*FLAGS, "--schedule=constant", "--warmup-steps=0", "--dropout=0"]
    trained(*flags, "--max-steps=4", run="whole")
    trained(*flags, "--max-steps=2")
    shutil.rmtree(model)
    scores = trained(*flags, "--max-steps=4")
    support.assert_same_checkpoints("whole", "run", tolerance=1e-7)
    assert trained("--mode=eval") == scores
    # A position that no text reaches, so that only its decay changes it.
    row = tiny.weights()["bert.embeddings.position_embeddings.weight"][-1].tobytes()
    graphs = [x for p in ("*.meta", "*.pb", "events.*") for x in pathlib.Path("run").rglob(p)]
    assert graphs
    assert not [path for path in graphs if row in path.read_bytes()]


@pytest.mark.exhaustive
def test_a_run_or_its_export_is_a_pretrained_model_too():
    trained(*FLAGS, "--learning-rate=0.01", "--max-steps=3", "--moving-average-decay=0.5")
    expected = ek.Predictor("run")(tiny.TEXTS)["logits"]
    assert not np.allclose(expected, EXPECTED["texts"]["logits"], atol=0.01)
    for folder in ("run", next(pathlib.Path("run/export").iterdir())):
        fed = input_fn("a.csv", text_column="text", pretrained=folder)
        np.testing.assert_allclose(
            untrained_logits(networks.bert, 3, folder, fed), expected, atol=1e-5
        )


def test_another_vocabulary_is_refused(model):
    head, adam = model_fns.Classification(3), model_fns.optimizers.adam(0.1)
    model_fn = model_fns.model_fn_builder(networks.bert, head, adam, pretrained=model)
    with pytest.raises(ek.UsageError, match="are not the pretrained model's"):
        ek.train_and_evaluate(model_fn, input_fn("a.csv", text_column="text"), None, ek.Options())


def test_a_network_of_one_s_own_can_call_it(model):
    def doubled(features, num_outputs, training):
        return 2 * networks.bert(features, num_outputs, training)

    found = untrained_logits(
        doubled, 3, model, input_fn("a.csv", text_column="text", pretrained=model)
    )
    np.testing.assert_allclose(found / 2, EXPECTED["texts"]["logits"], atol=1e-4)


def test_it_takes_the_records_of_google_s_run_classifier():
    given = EXPECTED["texts"]
    columns = [given[name] for name in ("input_ids", "attention_mask", "token_type_ids")]
    with tf.io.TFRecordWriter("a.tf_record") as writer:
        for *row, label in zip(*columns, [0, 1, 2, 0], strict=True):
            example = tf.train.Example()
            names = ["input_ids", "input_mask", "segment_ids", "label_ids", "is_real_example"]
            for name, values in zip(names, [*row, [label], [1]], strict=True):
                example.features.feature[name].int64_list.value.extend(values)
            writer.write(example.SerializeToString())
    data = ["--train-data=a.tf_record", "--label-column=label_ids"]
    trained("--model=bert", "--pretrained=model", *data, *UNCHANGED)
    found = [row["logits"] for row in predicted("a.tf_record")]
    np.testing.assert_allclose(found, given["logits"], atol=1e-4)


def test_the_python_example_of_the_docs_runs(tmp_path):
    tiny.write(tmp_path / "google-bert/bert-base-uncased")
    for name in ("train.csv", "dev.csv"):
        write_csv(name, ["text", "label"], [(text, word) for text, _, word in REVIEWS] * 4)
    page = pathlib.Path(__file__).parents[2] / "docs/pretrained.md"
    exec(page.read_text().split("```py\n")[1].split("```")[0], {})
    assert support.checkpoint("run")["global_step"] == 3


def test_check_finds_nothing(capsys):
    write_csv("a.csv", ["text", "label"], [(text, word) for text, _, word in REVIEWS])
    assert check.in_this_process([*FLAGS, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["findings"] == []


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--sequence-length=17", "Give --sequence-length=16"),
        ("--sequence-length=2", "must be at least 3"),
        ("--model=mlp", "Give --model=bert"),
        ("--text-column=review", "review"),
        ("--vocabulary-size=10", "brings its own vocabulary"),
        ("--init-exclude=poler", "matches none of"),
        ("--augment=flip", "--augment needs images"),
    ],
)
def test_a_flag_that_does_not_suit_it_is_refused(capsys, flag, message):
    assert message in refusal(capsys, *FLAGS, flag)
