"""The same table gives the same features, whichever program saved it. pandas writes the files."""

import decimal
import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

from estimator_kit import UsageError
from input_fns import open_source
from tests.input_fns.support import read, write

FRAME = pd.DataFrame(
    {
        "size": [1.5, 1234.25, np.nan, -3, 8, 0],
        "town": ["Köln", "Oslo", "Oslo", None, "a,b", "Oslo"],
        "member": [True, False, True, True, False, False],
        "day": ["2024-01-31", "2024-02-01"] * 3,
        "shop": [7, 8, None, 7, 9, 9],
        "label": ["cat", "dog"] * 3,
    }
)
GOOD = "x,label\n1,cat\n2,dog\n"


def as_json(frame):
    return frame.to_json(orient="records", lines=True)


FORMS = {
    "parquet": lambda folder: write(f"{folder}/a.bin", FRAME.set_axis(list("abcdef")).to_parquet()),
    "json lines": lambda folder: write(f"{folder}/a.jsonl", "\n" + as_json(FRAME)),
    "frame": lambda _: FRAME,
    "nullable": lambda _: FRAME.convert_dtypes(),
    "categories": lambda _: FRAME.astype({"town": "category", "label": "category"}),
    "objects": lambda _: FRAME.astype(object).set_index("day"),
    "arrow": lambda _: pa.table(FRAME),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_like_the_csv_file(folder, form):
    clean = open_source(write(f"{folder}/clean.csv", FRAME.to_csv(index=False)), id_columns="shop")
    expected, data = read(clean), FORMS[form](folder)
    for settings in [{"like": clean}, {"id_columns": "shop", "features": list(FRAME)}]:
        found = read(data, **settings)
        assert found.keys() == expected.keys()
        for name in expected:
            assert_allclose(found[name], expected[name], atol=1e-6)


def test_records_give_a_column_for_each_field_and_decimals_are_numbers(tmp_path):
    users = [{"age": decimal.Decimal(x), "town": x} for x in ("1.5", "2.5")]
    pq.write_table(pa.table({"user": users, "label": [0, 1]}), tmp_path / "a.parquet")
    found = read(tmp_path / "a.parquet", categorical_columns="user.town")
    assert found["inputs"].tolist() == [[-1, 1, 0], [1, 0, 1]]


def test_json_may_change_types_and_leave_out_keys(tmp_path):
    write(tmp_path / "part-0.json", '{"zip": 12, "label": 0}\n{"zip": "A1", "label": 1}\n')
    write(tmp_path / "part-1.json", '{"label": 0, "x": 1}\n{"zip": "12", "label": 1, "x": 3}\n')
    found = read(tmp_path, categorical_columns="zip")["inputs"]
    assert found.tolist() == [[0, 1, 0, 1, 0], [0, 1, 0, 0, 1], [-1, 0, 1, 0, 0], [1, 0, 0, 1, 0]]


@pytest.mark.parametrize(
    "line", ['{"x": 1, "label"', "null", "[1]", '{"x": 1} {"x": 2}', '{"x": "tall", "label": 1}']
)
def test_a_bad_json_line_is_named_or_skipped(tmp_path, line):
    good = '{"x": 1, "label": 0}\n'
    path = write(tmp_path / "a.jsonl", f"{good}\n{good}{line}\n{good}")
    with pytest.raises(UsageError, match=r"a\.jsonl, line 4: "):
        open_source(path)
    assert open_source(path, skip_bad_records=True).num_examples == 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", FRAME.to_json(orient="records"), "one JSON document"),
        ("a.parquet", FRAME.to_parquet()[:-20], "is damaged"),
        (
            "a.parquet",
            FRAME.assign(label=["a", None] * 3).to_parquet(),
            "row 2: the label is missing",
        ),
        ("_delta_log/0.json", "{}", "is a Delta table"),
    ],
    ids=range(4),
)
def test_what_cannot_be_read_says_why(tmp_path, name, content, message):
    write(tmp_path / name, content)
    write(tmp_path / "README", "")
    with pytest.raises(UsageError, match=message):
        open_source(tmp_path)


@pytest.mark.parametrize(
    "others",
    [{"part-0.csv": ""}, {"part-0.csv": "x,label\n"}, {"_started_1": "", "_committed_1": "{}"}],
)
def test_sparks_empty_parts_and_markers(tmp_path, others):
    for name, content in {"part-1.csv": GOOD, "_SUCCESS": "", **others}.items():
        write(tmp_path / name, content)
    assert read(tmp_path)["inputs"].tolist() == [[-1], [1]]


def test_partitions_are_columns(tmp_path):
    frame, root = FRAME.fillna({"town": "a/b=c"})[["size", "town", "label"]], tmp_path / "lr=1"
    frame.to_parquet(root, partition_cols=["town", "label"], index=False)
    source, plain = open_source(root), open_source(frame)
    assert (source.classes, source.num_examples) == (["cat", "dog"], 6)
    rows = [np.c_[x["inputs"], x["labels"]].round(5).tolist() for x in map(read, (source, plain))]
    assert sorted(rows[0]) == sorted(rows[1])
    assert read(root / "town=Oslo", like=source)["inputs"][:, 3].tolist() == [1, 1, 1]


def test_a_later_files_extra_column_is_named(tmp_path, caplog):
    write(tmp_path / "1.csv", GOOD)
    write(tmp_path / "2.csv", "x,age,label\n1,30,cat\n")
    open_source(tmp_path)
    assert f"Leaving out 'age' of {tmp_path}/2.csv" in caplog.text


def test_a_types_unit_or_scale_changes_nothing():
    def table(unit, kind):
        return pa.table(
            {
                "wait": pa.array([1, 2], pa.duration("s")).cast(pa.duration(unit)),
                "day": pa.array([0, 90_000], pa.timestamp("s")).cast(pa.timestamp(unit)),
                "user": pa.array([0, 120]).cast(kind),
            }
        )

    train = open_source(table("ns", pa.int64()), id_columns="user")
    found = read(table("ms", pa.decimal128(38, 9)), like=train)
    assert found["inputs"][:, :2].tolist() == [[-1, -1], [1, 1]]
    assert found["ids/user"].tolist() == [1, 2]


def test_sparks_json_with_nulls_and_beside_other_files(tmp_path, caplog):
    write(tmp_path / "a/part-0.json", '{"t": [null, "a"], "x": 1, "label": 0}\n')
    write(tmp_path / "a/part-1.json.gz", gzip.compress(b'{"t": ["b"], "x": 3, "label": 1}\n'))
    write(tmp_path / "a/README.md", "Clicks")
    train = open_source(tmp_path / "a", list_columns="t")
    assert read(train)["ids/t"].tolist() == [[1], [2]]
    assert read(write(tmp_path / "b.json", '{"t": ["b"]}\n'), like=train)["inputs"] == [[0]]
    assert "b.json has 'x', so all of those are missing" in caplog.text
