"""Files and Examples that other programs write otherwise than the training table was."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import input_fns
from estimator_kit import UsageError
from input_fns import open_source
from tests.input_fns.support import example, read, served, write

NAMES = "age,job,town,income"
ROWS = "39, clerk, Bern, low\n50, chef, Oslo, high\n38, clerk, Oslo, low\n"


@pytest.mark.parametrize("copies", [1, 3])  # Then most cells are numbers.
@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("TRUE", "false")])
def test_truth_values_are_one_class_however_they_are_spelled(tmp_path, yes, no, copies, caplog):
    words = write(tmp_path / "a.csv", "x,label\nTrue,False\nFalse,True\n")
    others = write(tmp_path / "b.csv", "x,label\n" + f"{yes},{no}\n{no},{yes}\n" * copies)
    for train in (tmp_path, words, others):
        source = open_source(train)
        found = read(tmp_path, like=source)
        assert source.label_extremes(False)[1].label == 1
        assert found["labels"].tolist() == [0, 1] * (1 + copies)
        assert_array_equal(found["inputs"], np.tile(found["inputs"][:2], (1 + copies, 1)))
    assert not caplog.text


def test_the_export_knows_those_spellings_and_other_numbers_are_no_truth_values():
    source = open_source(pd.DataFrame({"x": [False, True]}))
    assert served(source, x=["1", "FALSE", "2"])["inputs"].tolist() == [[0, 1], [1, 0], [0, 0]]
    mixed = pd.DataFrame({"x": 0, "label": ["True", "1", "2", "2.0", "a", "b", "c"]})
    assert open_source(mixed).classes == ["1", "2", "True", "a", "b", "c"]
    with pytest.raises(UsageError, match="'True' in the column 'x' is not a number"):
        open_source(pd.DataFrame({"x": ["1", "25", "True"]}))


@pytest.mark.parametrize(
    ("marks", "kind"),
    [
        (["_delta_log/0.json"], "a Delta"),
        ([".hoodie/hoodie.properties"], "a Hudi"),
        (["metadata/v1.metadata.json", "metadata/snap-1.avro"], "an Iceberg"),
    ],
)
def test_no_part_of_a_versioned_table_is_read(folder, marks, kind):
    write(f"{folder}/data/day=1/a.parquet", pd.DataFrame({"x": [1, 2]}).to_parquet())
    write(f"{folder}/metadata/train.metadata.json", "{}")
    assert open_source(f"{folder}/data").num_examples == 2
    for mark in marks:
        write(f"{folder}/{mark}", "")
    for part in ("", "/data/day=1", "/data/*/*.parquet", "/data/day=1/a.parquet"):
        with pytest.raises(UsageError, match=f"{folder} is {kind} table"):
            open_source(folder + part)


@pytest.mark.parametrize("column", ["tags", "tags:1000"])
@pytest.mark.parametrize(("trained", "other"), [("|", ";"), ("|", " "), (" ", ", "), (",", "|")])
def test_a_list_with_another_separator_gets_the_same_ids(column, trained, other):
    lists = [["a", "b"], ["c"], ["c", "b", "a"]]
    train = open_source(pd.DataFrame({"tags": map(trained.join, lists)}), list_columns=column)
    cells = list(map(other.join, lists))
    for found in (read(pd.DataFrame({"tags": cells}), like=train), served(train, tags=cells)):
        assert_array_equal(found["ids/tags"], read(train)["ids/tags"])


def test_a_separator_that_items_hold_is_not_split_at_but_told_of(caplog):
    train = open_source(pd.DataFrame({"tags": ["a,b|c", "a,b"]}), list_columns="tags:1000")
    assert read(train)["ids/tags_mask"].tolist() == [[1, 1], [1, 0]]
    train.fitted_state.encoder.encode({"tags": ["c,d"] * 10})
    assert "seem to be joined by ','" in caplog.text


def test_a_text_column_names_the_columns_that_it_leaves_out(caplog):
    pytest.importorskip("tokenizers")
    frame = pd.DataFrame({"text": ["a", "b"], "stars": 1, "id": 2, "label": [0, 1]})
    open_source(frame, text_column="text", ignore_features="stars,id")
    assert not caplog.text
    open_source(frame, text_column="text", ignore_features="ID")
    assert "Leaving out 'stars' of" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        f"|1x3 Cross validator\n{ROWS}\n",
        ROWS.replace(", ", "\t"),
        ROWS.replace(", ", "   "),
        f"{NAMES.upper()}\n{ROWS}",
        f"a,b,c,d\n{ROWS}",
    ],
)
def test_column_names_stand_for_a_header(tmp_path, content):
    expected = read(write(tmp_path / "a.csv", f"{NAMES}\n{ROWS}"), label_column="income")
    path = write(tmp_path / "a.data", content)
    found = read(path, column_names=NAMES, label_column="income")
    assert_array_equal(found["inputs"], expected["inputs"])
    assert_array_equal(found["labels"], expected["labels"])


def test_other_files_get_the_names_of_the_training_data(tmp_path):
    train = open_source(write(tmp_path / "a.data", ROWS), column_names=NAMES, label_column="income")
    for content in ("50,chef,Oslo,high\n", "50,chef,Oslo\n", "town,job,age\nOslo,chef,50\n"):
        found = read(write(tmp_path / "b.data", content), like=train)
        assert_array_equal(found["inputs"], read(train)["inputs"][1:2])


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (ROWS, {}, "line 1: this is data.* 4 columns with --column-names"),
        ("fine film,good\nwarm,good\ndull,bad\n", {}, "this is data.*--column-names"),
        (ROWS, {"column_names": "age,job,income"}, "it has 4 cells, but --column-names has 3"),
        (f"{ROWS}1,a\n", {"column_names": NAMES}, "line 4: it has 2 cells, but --column-names"),
        (ROWS, {"column_names": "a,a,b,income"}, "2 columns are named 'a'"),
        ('{"a": 1}', {"column_names": "a", "data_format": "jsonl"}, "--column-names means nothing"),
    ],
)
def test_a_missing_header_or_wrong_names_are_told_of(tmp_path, content, settings, message):
    with pytest.raises(UsageError, match=message):
        open_source(write(tmp_path / "a.csv", content), label_column="income", **settings)


def test_an_example_may_give_a_whole_number_as_any_type():
    frame = pd.DataFrame(
        {
            "age": [30, 41],
            "stamp": [1_700_000_001, 1_700_000_003],
            "zip": [8001, 3000],
            "member": [True, False],
            "user": [10**15, 7],
            "tags": ["5|6", "6"],
            "vector": [[1.0, 2.0], [3.0, 5.0]],
            "day": ["2024-01-31", "2024-02-01"],
        }
    )
    source = open_source(
        frame, categorical_columns="zip", id_columns="user:99", list_columns="tags"
    )
    input_fn = input_fns.input_fn_builder(source, training=True)
    as_int64 = example(
        age=30, stamp=1_700_000_001, zip=8001, member=1, user=10**15, tags=[5, 6], vector=[1, 2],
        day=b"2024-01-31", unused=[1.5, 2.5],
    )  # fmt: skip
    as_released = example(
        age=41.0, stamp=b"1700000003", zip=b"3000", member=b"False", user=b"7", tags=b"6",
        vector=[3.0, 5.0], day=b"2024-02-01",
    )  # fmt: skip
    expected = read(pd.concat([frame, frame[:0].reindex([0])]).astype(object), like=source)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        receiver = input_fn.serving_input_receiver_fn()
        examples = receiver.receiver_tensors_alternatives["examples"]["examples"]
        found = session.run(receiver.features, {examples: [as_int64, as_released, b""]})
        for name in expected:
            assert_allclose(found[name], expected[name], atol=1e-6, err_msg=name)
        assert len(session.run(receiver.features, {examples: []})["inputs"]) == 0
        for name, value in [("age", [1, 2]), ("stamp", 1.7e9), ("zip", 1.5), ("vector", [1.0])]:
            with pytest.raises(tf.errors.InvalidArgumentError, match=rf"for\] \[{name}\]"):
                session.run(receiver.features, {examples: [example(**{name: value})]})
