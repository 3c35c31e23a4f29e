"""`eval_fraction`: two sides that make up the data, and stay as they are."""

import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from estimator_kit import UsageError
from input_fns import open_source
from tests.input_fns.support import (
    drawn,
    encoded,
    example,
    numbered_records,
    read,
    write,
    write_records,
)

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RANDOM.normal(5, 2, 300).round(3),
        "town": RANDOM.choice(["Bern", "Oslo"], 300),
        "label": np.arange(300),  # It names the row.
    }
)


def sides(data, fraction=0.25, **settings):
    train = open_source(data, eval_fraction=fraction, **settings)
    return train, open_source(data, eval_fraction=fraction, split="eval", like=train)


def held_out(data, fraction=0.25, **settings):
    return set(read(sides(data, fraction, **settings)[1])["labels"].tolist())


def test_the_sides_make_up_the_table_and_only_training_is_fitted():
    train, other = sides(FRAME)
    trained, held = read(train), read(other)
    assert sorted([*trained["labels"], *held["labels"]]) == list(range(300))
    assert 55 < other.num_examples < 95
    x = FRAME.x[trained["labels"]]
    expected = (FRAME.x[held["labels"]] - x.mean()) / x.std(ddof=0)
    assert_allclose(held["inputs"][:, 0], expected, atol=1e-5)
    alone = read(FRAME, eval_fraction=0.25, split="eval")
    assert_allclose(alone["inputs"], held["inputs"])
    assert open_source(FRAME, like=train).num_examples == 300


def test_no_row_moves_when_the_table_is_saved_otherwise_or_grows(tmp_path):
    held = held_out(FRAME)
    # Stored runs depend on these, so that no release may change them.
    assert sorted(held)[:6] == [2, 16, 27, 28, 31, 35]
    shuffled = FRAME.sample(frac=1, random_state=0)[["label", "town", "x"]]
    write(tmp_path / "a/1.csv", shuffled[:100].astype({"label": float}).to_csv(index=False))
    write(tmp_path / "a/2.csv", shuffled[100:].to_csv(sep=";"))
    assert held_out(tmp_path / "a", ignore_features="town") == held
    grown = pd.concat([FRAME, FRAME, FRAME.assign(label=FRAME.label + 300, new="a")])
    path = write(tmp_path / "a.jsonl", grown.to_json(orient="records", lines=True))
    train, other = (set(read(side)["labels"]) for side in sides(path))
    assert {x for x in other if x < 300} == held
    assert not train & other
    assert held < held_out(FRAME, 0.5)


def test_a_class_that_is_only_held_out_is_known():
    frame = FRAME.assign(label=["a", "b"] * 150)
    for row in range(300):  # The label counts for the side.
        rare = frame.assign(label=frame.label.mask(frame.index == row, "rare"))
        train, other = sides(rare)
        if 2 in read(other)["labels"]:
            break
    assert train.classes == ["a", "b", "rare"]
    assert row < 299
    last = max(held_out(FRAME))
    assert sides(FRAME[: last + 1])[0].label_extremes(False)[1].label == last


def test_copies_of_a_few_rows_are_shared_out_and_the_run_remembers_it(caplog):
    few = pd.DataFrame({"x": [0, 1] * 100, "label": [0, 1] * 100})
    train, other = sides(few)
    assert "splits the copies" in caplog.text
    assert_allclose(np.bincount(read(other)["labels"]), [25, 25], atol=2)
    grown = pd.concat([few, pd.DataFrame({"x": range(2, 20_000), "label": 2})])
    resumed = open_source(grown, eval_fraction=0.25, split="eval", like=train, limit=100)
    assert read(resumed)["labels"].tolist()[: other.num_examples] == read(other)["labels"].tolist()


def test_a_bad_row_is_reported_once(tmp_path):
    path = write(tmp_path / "a.csv", FRAME.to_csv(index=False) + "1,2\ntall,Bern,7\n")
    settings = {"eval_fraction": 0.25, "skip_bad_records": True}
    train = open_source(path, **settings)
    other = open_source(path, **settings, split="eval", like=train)
    assert (train.skipped + other.skipped, train.num_examples + other.num_examples) == (2, 300)


@pytest.mark.parametrize("form", ["csv", "conll"])
def test_a_vocabulary_of_words_comes_from_the_training_side(tmp_path, form):
    pytest.importorskip("tokenizers")
    words = [a + b + "q" for a in "abcdefgh" for b in "abcdefgh"]
    if form == "csv":
        content = "text,label\n" + "".join(f"{x} {x},{x}\n" for x in words)
    else:
        content = "".join(f"{x} B-{x}\n{x} B-{x}\n\n" for x in words)
    train, other = sides(write(tmp_path / f"a.{form}", content), text_column="text")
    assert len(train.classes) == train.num_examples + other.num_examples == 64
    vocabulary = json.loads(train.sidecars()["tokenizer.json"])["model"]["vocab"]
    trained = read(train)["labels"].reshape(train.num_examples, -1)[:, 0]
    assert set(words) & set(vocabulary) == {words[x] for x in trained}


def test_arrays_go_by_their_values(tmp_path):
    x, y = RANDOM.normal(size=(200, 3)).astype("f"), np.arange(200)
    train, other = sides((x, y))
    found = read(other)
    assert_allclose(found["inputs"], x[found["labels"]])
    assert sorted([*read(train)["labels"], *found["labels"]]) == list(y)
    np.savez(tmp_path / "a", x_train=x[::-1].astype("d"), y_train=y[::-1], x_test=x, y_test=0 * y)
    assert held_out(tmp_path / "a.npz") == set(found["labels"])


def test_images_go_by_their_names(tmp_path):
    def grey_levels(source):
        return set((255 * read(source)["inputs"]).round().ravel())

    for root, count in (("a", 30), ("b", 40)):
        for level in range(count):
            picture = encoded(np.full((2, 2), level, np.uint8))
            write(tmp_path / f"{root}/{level % 2}/{level}.png", picture)
    trained, held = map(grey_levels, sides(tmp_path / "a"))
    assert sorted([*trained, *held]) == list(range(30))
    assert grey_levels(sides(tmp_path / "b", cache=True)[1]) & set(range(30)) == held


@pytest.mark.parametrize("is_large", [False, True])
def test_records_go_by_their_bytes(tmp_path, request, is_large):
    if is_large:
        request.getfixturevalue("too_large_to_check")
    for part in range(2):
        write_records(tmp_path / f"{part}.tfrecord", numbered_records(range(part, 80, 2)))
    train, other = sides(tmp_path)
    seen, held = set(drawn(train, 60)), read(other)["inputs"].tolist()
    assert sorted([*seen, *held]) == list(range(80))
    assert (train.num_examples, other.num_examples) == (len(seen), len(held))


def test_lines_of_text(tmp_path):
    path = write(tmp_path / "a.txt", "".join(f"w{x}\n\n" for x in range(60)))
    train, other = sides(path, tokens="words", sequence_length=2)
    assert train.num_examples + other.num_examples == 60
    assert set(read(other)["labels"][:, 0]) == {2}  # No held-out word is known.


def test_what_cannot_be_split_says_so(tmp_path):
    text = write(tmp_path / "a.txt", "a b\n")
    records = write_records(tmp_path / "a.tfrecord", [example(x=1)] * 9)
    for data, settings, message in [
        (FRAME, {"eval_fraction": 20}, "between 0 and 1"),
        (FRAME[:1], {}, "holds out . of the 1 examples"),
        (records, {}, "holds out [09] of the 9 examples"),
        (text, {"data_format": "corpus"}, "cannot split the running text"),
        (lambda: None, {}, "cannot split the Dataset"),
        (FRAME, {"like": open_source(FRAME)}, "is 0.25, but was not set"),
        (FRAME, {"like": open_source(FRAME, eval_fraction=0.5)}, "is 0.25, but was 0.5"),
    ]:
        with pytest.raises(UsageError, match=message):
            open_source(data, **{"eval_fraction": 0.25} | settings)


@pytest.mark.parametrize("with_numbers", [True, False])
def test_arrays_of_text_for_feature_columns_are_split_by_their_content(with_numbers):
    names = np.array([f"name {number}" for number in range(500)])
    columns = [tf.feature_column.categorical_column_with_hash_bucket("name", 10)]
    if with_numbers:
        columns.append(tf.feature_column.numeric_column("x"))

    def examples_on(split, order):
        data = {"name": names[order], "x": np.ones(500)}, order
        source = open_source(data, feature_columns=columns, eval_fraction=0.2, split=split)
        rows = (source.place_of(number).split()[-1] for number in range(source.num_examples))
        return {order[int(row)] for row in rows}

    held_out = examples_on("eval", np.arange(500))

    assert 70 < len(held_out) < 130
    assert examples_on("train", np.arange(500)[::-1]) == set(range(500)) - held_out
