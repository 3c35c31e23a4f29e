"""A text column without a pretrained model, in the forms in which people keep one."""

import json
import pathlib

import numpy as np
import pandas as pd
import pytest

import estimator_kit as ek
import input_fns
from tests.pretrained.support import on, predicted, trained, write_csv

WORDS = [["Anna", "saw", "Paris", ","], ["in", "Paris"], ["Anna", "was", "in"]]
TAGS = [["B-PER", "O", "B-LOC", "O"], ["O", "B-LOC"], ["B-PER", "O", "O"]]
CONLL = "-DOCSTART- -X- O\n\n" + "\n".join(
    "".join(f"{word} NN {tag}\n" for word, tag in zip(*row, strict=True))
    for row in zip(WORDS, TAGS, strict=True)
)


LAYOUTS = {
    "numbered": ("", "{0}\t{1}\t{2}\n"),
    "nested": ("#\tsource\t[2009]\n", "{0}\t{1}\t{2}\tO\n"),
    "more": ("# sent_id = 1\n", "{0}\t{1}\t{2}\t-\t-\n"),
    "tag_first": ("", "{2}\t{1}\n"),
    "header": ("", "{1}\t{2}\n"),
}


def in_layout(name):
    start, line = LAYOUTS[name]
    sentences = (enumerate(zip(*row, strict=True), 1) for row in zip(WORDS, TAGS, strict=True))
    return "Word\tTag\n" * (name == "header") + "\n".join(
        start + "".join(line.format(number, *cells) for number, cells in each) for each in sentences
    )


def batch(data, **settings):
    source = input_fns.open_source(data, text_column="text", sequence_length=24, **settings)
    input_fn = input_fns.input_fn_builder(source, training=False)
    features, labels = next(iter(input_fn({"batch_size": source.num_examples})))
    return source, {name: x.numpy() for name, x in features.items()}, labels.numpy()


@pytest.mark.parametrize("device", ["cpu", "virtual://2"])
def test_a_small_network_learns_from_text_alone(device):
    random = np.random.default_rng(0)
    rows = [
        (" ".join(random.permutation([word, *random.choice([*"abcdef"], 5)])), label)
        for word, label in [("Superb,", "yes"), ("dull", "no")] * 40
    ]
    write_csv("train.csv", ["review", "label"], rows[:60])
    write_csv("dev.csv", ["review", "label"], rows[60:])
    data = ["--train-data=train.csv", "--eval-data=dev.csv", "--text-column=review"]
    assert trained(*data, "--sequence-length=12", "--max-steps=60", *on(device))["accuracy"] == 1
    assert ek.Predictor("run")(["a b SUPERB, c", "d dull e"])["classes"].tolist() == ["yes", "no"]


def test_a_conll_file_trains_a_tagger():
    pathlib.Path("train.txt").write_text(CONLL)
    trained("--train-data=train.txt", "--text-column=text", "--max-steps=80", "--dropout=0")
    assert [row["classes"] for row in predicted("train.txt")] == TAGS


@pytest.mark.parametrize("form", ["conll", "spaces", "printed", "jsonl", "parquet"])
def test_tags_read_alike_in_each_form(form):
    table = pd.DataFrame({"text": WORDS, "label": TAGS})
    {
        "conll": lambda path: path.write_text(CONLL, newline="\r\n"),
        "spaces": lambda path: table.map(" ".join).to_csv(path, index=False),
        "printed": lambda path: table.to_csv(path, index=False),
        "jsonl": lambda path: table.to_json(path, orient="records", lines=True),
        "parquet": table.to_parquet,
    }[form](path := pathlib.Path("a.csv" if form in ("spaces", "printed") else f"a.{form}"))
    source, features, labels = batch(path)
    counted = features["labels_mask"] > 0
    assert [
        [source.classes[i] for i in x[own]] for x, own in zip(labels, counted, strict=True)
    ] == TAGS
    assert (features["word_starts"] > 0).sum(1).tolist() == list(map(len, WORDS))


@pytest.mark.parametrize("name", LAYOUTS)
def test_conll_s_other_layouts_read_alike(name):
    pathlib.Path("plain.conll").write_text(CONLL)
    pathlib.Path(path := "a.conll" if name == "header" else "a.tsv").write_text(in_layout(name))
    (_, *expected), (source, *found) = batch("plain.conll"), batch(path)
    assert source.classes == ["B-LOC", "B-PER", "O"]
    np.testing.assert_equal(found, expected)


def test_a_row_with_a_tag_too_few_is_named():
    rows = [(" ".join(x), " ".join(y)) for x, y in zip(WORDS, TAGS, strict=True)]
    write_csv("a.csv", ["text", "label"], [*rows, ("Anna saw Paris", "B-PER O")])
    with pytest.raises(ek.UsageError, match=r"line 5.*3 words and 2 labels"):
        batch("a.csv")


def test_a_missing_tag_does_not_turn_tags_into_sets():
    table = pd.DataFrame({"text": [["a", "b"]] * 3, "label": [["x", "y"], ["y", "x"], [None, "x"]]})
    with pytest.raises(ek.UsageError, match="2 words and 1 labels"):
        batch(table)


@pytest.mark.parametrize("cell", ["|".join, ", ".join, str, json.dumps])
def test_sets_of_labels_read_alike_in_each_form(cell):
    sets = [["art", "war"], ["art"], ["sea", "war"], ["war"], ["art", "sea"], ["sea"]]
    write_csv("a.csv", ["text", "label"], [("some more text", cell(x)) for x in sets])
    source, _, labels = batch("a.csv")
    assert [[source.classes[i] for i in np.flatnonzero(row)] for row in labels] == sets


def test_labels_joined_by_commas_are_not_taken_for_fractions():
    rows = [("one", "2"), ("two", "0,3"), ("three", "1")]
    write_csv("a.csv", ["text", "label"], rows)
    with pytest.raises(ek.UsageError, match="'0,3' could be two labels or one number"):
        batch("a.csv")
    assert batch("a.csv", list_columns="label")[2][1].tolist() == [1, 0, 0, 1]
    assert batch("a.csv", decimal_mark="comma")[2][1] == pytest.approx(0.3)
    write_csv("a.csv", ["text", "label"], [*rows, ("four", "0,1,2")])
    assert batch("a.csv")[2][1].tolist() == [1, 0, 0, 1]


def test_a_list_of_booleans_is_a_row_of_flags():
    flags = [[True, False, True], [False, False, True]]
    assert batch(pd.DataFrame({"text": ["one", "two"], "labels": flags}))[2].tolist() == flags


def test_text_that_looks_like_something_else_stays_text():
    texts = ["NA", "007", "null", "1.50", 'say "a,\nb"', "true"]
    write_csv("a.csv", ["text", "label"], [(text, i % 2) for i, text in enumerate(texts * 2)])
    source, features, _ = batch("a.csv")
    vocabulary = source.sidecars()["vocab.txt"].splitlines()
    found = ["".join(vocabulary[i] for i in row[row > 0][1:-1]) for row in features["input_ids"]]
    assert found[:6] == ["na", "007", "null", "1.50", 'say"a,b"', "true"]


def test_classes_that_pass_for_tags_are_pointed_out(caplog):
    rows = [("a fine film", "really very good"), ("a dull film", "really very bad")]
    write_csv("a.csv", ["text", "label"], rows * 3)
    batch("a.csv")
    assert "--categorical-columns=label" in caplog.text
    caplog.clear()
    assert len(batch("a.csv", categorical_columns="label")[0].classes) == 2
    assert batch("a.csv", list_columns="label")[0].classes == ["bad", "good", "really", "very"]
    assert "--categorical-columns" not in caplog.text


def test_no_text_passes_for_a_header_in_silence(capsys):
    write_csv("train.csv", ["text", "label"], [("fine", "yes"), ("dull", "no")] * 8)
    trained("--train-data=train.csv", "--text-column=text", "--max-steps=1")
    pathlib.Path("a.csv").write_text("text\nfine\nText\ndull\n")
    assert [row["line"] for row in predicted("a.csv")] == [2, 4]
    assert "a.csv, line 3: skipping" in capsys.readouterr().err
    pathlib.Path("a.txt").write_text(lines := "Text, and little else\nfine, too\n")
    assert len(predicted("a.txt")) == 1
    assert "put an empty one above" in capsys.readouterr().err
    pathlib.Path("a.txt").write_text("\n" + lines)
    assert len(predicted("a.txt")) == 2


def test_cut_texts_are_counted():
    write_csv("a.csv", ["text", "label"], [("word " * count, count % 2) for count in range(20, 26)])
    assert batch("a.csv")[0].truncated == {"text": 3}
