"""Ids, lists, buckets, crosses and several labels, in the pipeline and in an export."""

import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import input_fns
from estimator_kit import UsageError
from input_fns import open_source
from tests.input_fns.support import read, served, write

RANDOM = np.random.default_rng(0)
LISTS = [RANDOM.choice(["red", "green", "dark blue"], i % 4).tolist() for i in range(200)]
FRAME = pd.DataFrame(
    {
        "user": RANDOM.integers(10**15, 10**15 + 50, 200),
        "item": [f"é{x}" for x in RANDOM.integers(0, 90, 200)],
        "tags": ["|".join(each) for each in LISTS],
        "age": RANDOM.permutation(200) / 10,
        "town": RANDOM.choice(["Bern", "Oslo", "Rome"], 200),
        "label": RANDOM.integers(0, 2, 200),
    }
)
ROLES = {
    "id_columns": "user,item:1000",
    "list_columns": "tags",
    "bucket_columns": "age:4",
    "crosses": "town+age,user+item:5000",
}


def lists_in(found, source):
    values = ["", *source.fitted_state.encoder.schema.ids[-1].values]
    pairs = zip(found["ids/tags"], found["ids/tags_mask"], strict=True)
    return [[values[x] for x in ids[mask > 0]] for ids, mask in pairs]


def test_each_role_gives_its_ids_and_the_export_gives_the_same(tmp_path):
    source = open_source(write(tmp_path / "a.csv", FRAME.to_csv(index=False)), **ROLES)
    found = read(source)
    users = FRAME.user.nunique()
    assert source.id_counts == {
        "ids/user": users + 1, "ids/item": 1000, "ids/tags": 4, "ids/age": 5,
        "crosses/town+age": 20, "crosses/user+item": 5000,
    }  # fmt: skip
    assert all(0 <= found[key].min() <= found[key].max() < n for key, n in source.id_counts.items())
    assert_array_equal(pd.factorize(found["ids/user"])[0], pd.factorize(FRAME.user)[0])
    assert_array_equal(found["ids/item"], tf.strings.to_hash_bucket_fast(list(FRAME.item), 1000))
    assert lists_in(found, source) == LISTS
    assert_array_equal(found["ids/age"], pd.qcut(FRAME.age, 4, labels=False))
    pairs = FRAME.town + found["ids/age"].astype(str)
    assert_array_equal(pd.factorize(found["crosses/town+age"])[0], pd.factorize(pairs)[0])
    assert len(set(found["crosses/user+item"])) > 0.95 * len(FRAME.groupby(["user", "item"]))

    raw = {name: FRAME[name].astype(str).tolist() for name in ("user", "item", "tags", "town")}
    exported = served(source, **raw, age=FRAME.age)
    for name in found.keys() - {"labels"}:
        assert_allclose(exported[name], found[name], 0, 1e-6, err_msg=name)


@pytest.mark.parametrize(
    "spelled",
    [
        list,
        str,
        json.dumps,
        ";".join,
        ", ".join,
        lambda x: str(np.array(x)),
        lambda x: "{" + ",".join(x) + "}",
    ],
)
def test_lists_as_programs_write_them(spelled):
    source = open_source(
        FRAME[["label"]].assign(tags=list(map(spelled, LISTS))), list_columns="tags"
    )
    assert lists_in(read(source), source) == LISTS
    if spelled is not list:
        assert lists_in(served(source, tags=list(map(spelled, LISTS))), source) == LISTS


@pytest.mark.parametrize("spelled", [list, str])
def test_a_list_that_marks_its_items_keeps_them_whole(spelled):
    lists = [["Food, Drink", "rock|pop"], ["[deleted]"], ["'80s", "12 b"], []]
    source = open_source(
        pd.DataFrame({"tags": map(spelled, lists), "label": 0}), list_columns="tags"
    )
    assert lists_in(read(source), source) == lists


def test_digits_that_floats_lose_are_told_of(caplog):
    frame = pd.DataFrame({"user": [1e18, 2.0], "label": [1_700_000_001.5, 1_700_000_002.5]})
    open_source(frame, id_columns="user")
    assert "'user' came as floats" in caplog.text
    assert "Subtract 1,700,000,001" in caplog.text


def test_unknown_ids_and_cut_lists_are_told_of(caplog):
    settings = {"id_columns": "user", "list_columns": "tags", "features": "user,tags"}
    train = open_source(FRAME, **settings, sequence_length=2)
    assert train.truncated == {"tags": 50}
    other = pd.DataFrame({"user": [f"{FRAME.user[0]}.0", "7"], "tags": ["pink|red", ""]})
    for found in (read(other, like=train), served(train, **other.to_dict("list"))):
        assert found["ids/user"].tolist() == [read(train)["ids/user"][0], 0]
        assert lists_in(found, train) == [["", "red"], []]
    assert "In 1 of the 2 rows of the DataFrame, 'user' has a value" in caplog.text


@pytest.mark.parametrize(
    ("name", "values", "flag"),
    [
        ("user_id", FRAME.user, "--id-columns"),
        ("movieId", FRAME.label, "--id-columns"),
        ("area", ["01067", "20095"] * 100, "--id-columns"),
        ("x", FRAME.tags, "--list-columns"),
        ("x", FRAME.tags.str.replace("|", ","), "--list-columns"),
        ("x", LISTS, "--list-columns"),
        ("paid", FRAME.label, None),
        ("x", ["Bern, CH", "Oslo, NO"] * 100, None),
    ],
)
def test_what_looks_like_an_id_or_a_list_is_pointed_out(caplog, name, values, flag):
    open_source(FRAME[["age", "label"]].assign(**{name: values}))
    assert flag in caplog.text if flag else not caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"id_columns": "usr"}, "no 'usr', which --id-columns names. Did you mean 'user'"),
        ({"id_columns": "label"}, "which is a label"),
        ({"id_columns": "user:1"}, "must be from 2 to"),
        ({"id_columns": "tags", "list_columns": "tags"}, "both name 'tags'"),
        ({"bucket_columns": "town"}, "takes numbers"),
        ({"crosses": "town"}, "two or more columns"),
        ({"crosses": "town+tags", "list_columns": "tags"}, "that are not lists"),
    ],
)
def test_a_wrong_role_is_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        open_source(FRAME, **settings)


def test_several_labels_are_a_dict():
    source = open_source(FRAME, label_column=["label", "Town", "age"], features="user")
    input_fn = input_fns.input_fn_builder(source, training=False)
    _, labels = next(input_fn({"batch_size": 200}).as_numpy_iterator())
    assert {k: x.dtype for k, x in labels.items()} == {
        "label": "int32",
        "town": "int32",
        "age": "float32",
    }
    assert_array_equal(np.array(source.label_columns[1].classes)[labels["town"]], FRAME.town)
    assert_array_equal(labels["age"], FRAME.age.astype("f"))
    with pytest.raises(UsageError, match="lacks 'age'"):
        open_source(FRAME.drop(columns="age"), like=source)


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_white_space_separates_where_nothing_else_does(separator):
    cells = [f"12{separator}7", "7"]
    source = open_source(pd.DataFrame({"tags": cells, "label": 0}), list_columns="tags")
    assert lists_in(served(source, tags=cells), source) == [["12", "7"], ["7"]]
