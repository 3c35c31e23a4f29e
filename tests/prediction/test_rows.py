"""Predictions as CSV and as JSON Lines."""

import csv
import io
import json

import numpy as np

from estimator_kit.prediction import rows


def test_text_stays_text_in_a_csv():
    guarded = [
        "=A1",
        "+1",
        "-x",
        "@SUM(1)",
        " =1",
        "\t=1",
        "'a",
        "007",
        "1e5",
        "1/2",
        "2.50",
        "1" * 16,
    ]
    guarded += ["$5", "5 PM", "#N/A", "Mar-1", "SEPT2"]
    plain = ["may", "e", "cat", "a=b", "3 cats", "12", "-2.5", "", 'a,"b"\nc', "żółw"]
    rows.CsvRows(file := io.BytesIO(), None, False).write({"=name": guarded + plain})
    cells = [cell for (cell,) in csv.reader(io.StringIO(file.getvalue().decode(), newline=""))]
    assert cells == [f"'{text}" for text in ["=name", *guarded]] + plain


def test_json_lines_are_valid_whatever_the_values():
    columns = {"x": np.float32([[0.1, np.nan]]), "raw": [b"\xff"], "text": ["a\u2028b"]}
    rows.JsonRows(file := io.BytesIO()).write(columns)
    (line,) = file.getvalue().decode().splitlines()
    assert json.loads(line) == {"x": [0.1, None], "raw": {"b64": "/w=="}, "text": "a\u2028b"}
