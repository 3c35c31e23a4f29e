"""Dates and lists of floats reach the model as numbers. pandas and NumPy say which."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from estimator_kit import UsageError
from input_fns import open_source
from tests.input_fns.support import read, served, write

RANDOM = np.random.default_rng(0)
TIMES = pd.Series(pd.to_datetime(RANDOM.integers(25e6, 27e6, 40) * 60, unit="s"))
MATRIX = RANDOM.normal(3, 2, (12, 3)).round(3)
DAY, WEEK, YEAR = 86_400, 7 * 86_400, 365.2425 * 86_400


def seconds(times):
    return (times - pd.Timestamp(0)).dt.total_seconds().to_numpy()


def standardized(values):
    return (values - np.nanmean(values, 0)) / np.nanstd(values, 0)


def table(values):
    return pd.DataFrame({"x": values, "label": 0})


def schema_of(data, **settings):
    return open_source(data, **settings).fitted_state.encoder.schema


def test_the_model_gets_the_time_and_its_cycles():
    times = TIMES.mask(TIMES.index == 3)
    periods = np.array([DAY, DAY / 2, WEEK, WEEK / 2, WEEK / 3, YEAR, YEAR / 2])
    angles = 2 * np.pi * seconds(times)[:, None] / periods
    expected = np.c_[standardized(seconds(times)), times.isna(), np.sin(angles), np.cos(angles)]
    assert_allclose(read(table(times))["inputs"], np.nan_to_num(expected), atol=1e-3)


def test_later_dates_go_on_for_a_while_and_meet_no_unseen_season():
    days = pd.Series(pd.date_range("2024-01-01", periods=29))
    train = open_source(table(days))
    found = read(table(["2024-02-05", "2024-02-26", "9999-12-31"]), like=train)["inputs"]
    assert found.shape == (3, 7)  # The time and the week.
    assert_allclose(found[:, 0], (np.array([35, 56, 56]) - 14) / np.arange(29).std(), rtol=1e-5)
    assert_allclose(found[0, 1:], read(train)["inputs"][0, 1:], atol=1e-4)
    one_day = open_source(table(["2024-01-01"] * 2))
    assert read(table(["2025-01-01"]), like=one_day)["inputs"].tolist() == [[0]]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.000000000Z", "%Y/%m/%d %H:%M",
        "%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d.%m.%y", "%d-%m-%Y",
        "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y %H:%M:%S GMT", "%d%b%Y:%H:%M:%S", "%Y-%m", "%b %Y",
        "%a %b %d %H:%M:%S +0530 %Y", "%Y-%m-%d %H:%M:%S-0330", "%Y年%m月%d日",
    ],
)  # fmt: skip
def test_dates_as_people_save_them(form):
    texts = pd.Series([time.strftime(form) for time in TIMES])
    zoned = form.replace("+0530", "%z").replace("-0330", "%z")
    expected = seconds(pd.to_datetime(texts, format=zoned, utc=True).dt.tz_localize(None))
    (column,) = schema_of(table([*texts, "", "NaT"])).dates
    assert_allclose([column.mean, column.deviation], [expected.mean(), expected.std()], 1e-12)


def test_typed_dates_read_like_their_text():
    train = open_source(table(TIMES.astype(str)))
    zoned = TIMES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for values in (TIMES, zoned, zoned.astype(str)):
        assert_allclose(read(table(values), like=train)["inputs"], read(train)["inputs"])
    days = [read(table(x), like=train)["inputs"] for x in (TIMES.dt.date, TIMES.dt.floor("D"))]
    assert_allclose(*days)


def test_the_order_of_day_and_month_is_proven_stated_or_asked_for(tmp_path):
    unclear = write(tmp_path / "a.csv", "x,label\n01/02/2024,0\n01/03/2024,0\n")
    with pytest.raises(UsageError, match=r"line 2: .* 2024-02-01 or 2024-01-02.*--date-order"):
        open_source(unclear)
    assert schema_of(unclear, date_order="dmy").dates[0].deviation == 14.5 * DAY
    write(tmp_path / "b.csv", "x,label\n01/13/2024,0\n")
    train = open_source(tmp_path)
    expected = read(table(["2024-01-02", "2024-01-03"]), like=train)["inputs"]
    assert_allclose(read(unclear, like=train)["inputs"], expected)
    spelled = train.fitted_state.encoder.encode({"x": ["01/02/2024", None]})["x"]
    assert spelled.tolist() == ["2024-01-02T00:00:00.000000", ""]
    with pytest.raises(UsageError, match=r"row 2: '01/13/2024'.* Others have the day first"):
        open_source(table(["13/01/2024", "14/01/2024", "01/13/2024"]))
    with pytest.raises(UsageError, match=r"row 2: '2023-02-29'.* --categorical-columns"):
        open_source(table(["2023-02-27", "2023-02-28", "2023-02-29"]))


@pytest.mark.parametrize(
    "values",
    [
        ["2010-11", "2011-12", "2012-13"], ["1.2.10", "1.2.11"], ["12:30", "13:30"],
        ["May", "June"], ["(0.5, 1.0]", "[0.0, 0.5]", "(1.0, inf]"], ["1.5 - 2.5", "2.5 - 3.5"],
    ],
)  # fmt: skip
def test_what_only_resembles_a_date_or_a_vector_stays_a_category(values):
    assert schema_of(table(values)).categorical[0].values == sorted(values)


def test_the_export_takes_iso_text():
    train = open_source(table(pd.to_datetime(["1890-01-01 05:00", "2110-01-01 00:00"])))
    texts = [
        *TIMES.astype(str), "1900-03-01", "2000-02-29T23:59:59.5Z", "1969-12-31T10:00-03:30",
        " 2100-12-31 01:00:00+0100", "2024-02", "", "NaT",
    ]  # fmt: skip
    expected = read(table(texts), like=train)["inputs"]
    assert_allclose(served(train, x=texts)["inputs"], expected, atol=1e-6)
    for wrong in ("31/01/2024", "2023-02-29"):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"x takes dates.*{wrong}"):
            served(train, x=["2024-01-31", wrong])


def test_flags_and_older_runs_keep_dates_as_categories():
    older = open_source(table(["2024-01-31", "2024-02-01"]), categorical_columns="x")
    assert read(table(pd.to_datetime(["2024-02-01"])), like=older)["inputs"].tolist() == [[0, 1]]
    assert open_source(table(TIMES), bucket_columns="x:4").id_counts == {"ids/x": 5}


@pytest.mark.parametrize(
    "spelled",
    [
        np.array, lambda x: [x], json.dumps, lambda x: str(np.array(x)), lambda x: str(tuple(x)),
        lambda x: "|".join(map(str, x)), lambda x: "{" + ",".join(map(str, x)) + "}",
        lambda x: list(map(str, x)), lambda x: str(list(map(str, x))),
    ],
)  # fmt: skip
def test_a_list_of_floats_is_a_vector(spelled, caplog):
    frame = table(list(map(spelled, MATRIX.tolist())))
    train = open_source(frame)
    assert not caplog.text
    assert_allclose(read(train)["inputs"], standardized(MATRIX), atol=1e-5)
    assert_allclose(train.fitted_state.encoder.encode(frame)["x"], MATRIX)


def test_vectors_with_gaps_beside_other_columns(tmp_path):
    matrix = MATRIX.copy()
    matrix[0], matrix[1, 1], matrix[2] = np.nan, np.nan, [1, 2, 3]
    lists = [None, [matrix[1, 0], None, matrix[1, 2]], [1, 2, 3], *matrix[3:].tolist()]
    rows = [{"x": x, "n": n, "town": "Bern"} for n, x in enumerate(lists)]
    train = open_source(write(tmp_path / "a.jsonl", "\n".join(map(json.dumps, rows))))
    numbers = np.nan_to_num(standardized(np.c_[range(12), matrix]))
    expected = np.c_[numbers, np.isnan(matrix).mean(axis=1), np.ones(12)]
    assert_allclose(read(train)["inputs"], expected, atol=1e-5)
    exported = served(train, x=matrix, n=range(12), town=["Bern"] * 12)
    assert_allclose(exported["inputs"], expected, atol=1e-5)


def test_vectors_of_other_lengths(caplog):
    with pytest.raises(UsageError, match=r"row 1: .* is not a list of 3 numbers"):
        open_source(table(["[1, 2, 3]", "[1, 2]"]), like=open_source(table(list(MATRIX))))
    ragged = pa.table({"x": [[1.0, 5.0], [3.0]]})
    assert read(ragged)["inputs"].tolist() == [[-1, 0, 0], [1, 0, 0.5]]
    assert "are padded to 2" in caplog.text
    assert open_source(ragged, sequence_length=1).truncated == {"x": 1}
    assert open_source(ragged, list_columns="x").id_counts == {"ids/x": 4}
