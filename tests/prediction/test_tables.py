"""A table's model gives the same answers, however the table comes back to it."""

import io
import json

import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf

import estimator_kit as ek
from estimator_kit import predict, train

ROWS = [("None", True, "low"), ("NA", True, "mid"), ("Big", False, "high"), ("Big", True, "top")]
TEXT = "garage,member,user,tags,x,label\n" + "".join(
    f"{garage},{member},{i % 3},a|b,{'?' if i % 7 else i},{label}\n"
    for i, (garage, member, label) in enumerate(ROWS * 21)
)
LABELS = [label for *_, label in ROWS * 21]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    (folder / "a.csv").write_text(TEXT)
    flags = [f"--train-data={folder}/a.csv", f"--model-dir={folder}/run", "--max-steps=200"]
    flags += ["--id-columns=user", "--list-columns=tags", "--seed=1", "--learning-rate=0.02"]
    assert train.main(flags) == 0
    return folder / "run"


def frame(**options):
    return pd.read_csv(io.StringIO(TEXT), keep_default_na=False, **options)


def predicted(model, path, capsys):
    capsys.readouterr()
    assert predict.main([f"--model-dir={model}", f"--data={path}"]) == 0
    printed = capsys.readouterr()
    return [json.loads(line)["classes"] for line in printed.out.splitlines()], printed.err


@pytest.mark.parametrize(
    "make",
    [
        frame,
        lambda: frame(dtype=str),
        lambda: frame().convert_dtypes(),
        lambda: frame().astype({"user": float}).rename(columns=str.upper),
        lambda: pa.table(frame().assign(tags=[["a", "b"]] * len(LABELS))),
    ],
)
def test_predictor_takes_the_training_file_as_pandas_reads_it(model, caplog, make):
    assert ek.Predictor(model)(make())["classes"].tolist() == LABELS
    assert not [each for each in caplog.records if each.name.startswith("estimator_kit")]


def test_predictor_tells_of_words_that_pandas_lost_and_of_unknown_values(model, caplog):
    predictor = ek.Predictor(model)
    for _ in range(2):
        predictor(pd.read_csv(io.StringIO(TEXT)).assign(user=77))
    assert caplog.text.count("keep_default_na=False") == 1
    assert caplog.text.count("'user' has a value that is not in the training vocabulary") == 1


def test_predict_reads_a_spreadsheets_booleans_and_tells_of_unknown_values(model, tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(TEXT.replace("True", "TRUE").replace("False", "FALSE"))
    assert predicted(model, path, capsys) == (LABELS, "")
    frame().to_parquet(tmp_path / "a.parquet")
    assert predicted(model, tmp_path / "a.parquet", capsys) == (LABELS, "")
    path.write_text(TEXT.replace("Big", "BIG"))
    warning = predicted(model, path, capsys)[1]
    assert "In 42 of the 84 rows" in warning
    assert "such as 'BIG'. There it is spelled 'Big'." in warning


def test_a_kept_list_stays_a_list(model, tmp_path, capsys):
    frame()[:2].assign(tags=[["a", "b"], []]).to_parquet(path := tmp_path / "a.parquet")
    capsys.readouterr()
    assert predict.main([f"--model-dir={model}", f"--data={path}", "--keep-columns=tags"]) == 0
    assert [json.loads(x)["tags"] for x in capsys.readouterr().out.splitlines()] == [["a", "b"], []]


def factory():
    return tf.data.Dataset.from_tensor_slices(({"a": [0.0, 1.0], "b": [3, 4]}, [0, 1]))


def test_a_model_of_a_dataset_factory_takes_a_table(tmp_path, capsys):
    flags = [f"--train-data={__file__}:factory", f"--model-dir={tmp_path}/run", "--max-steps=1"]
    assert train.main(flags) == 0
    (tmp_path / "a.csv").write_text("B,note,a\n3,x,0.5\n")
    capsys.readouterr()
    assert predict.main([f"--model-dir={tmp_path}/run", f"--data={tmp_path}/a.csv"]) == 0
    expected = ek.Predictor(tmp_path / "run")({"a": [0.5], "b": [3]})["logits"][0]
    assert json.loads(capsys.readouterr().out)["logits"] == pytest.approx(expected.tolist())


def test_predictor_takes_an_index_and_tells_of_hashed_ids_that_pandas_changed(tmp_path, caplog):
    (tmp_path / "a.csv").write_text(text := "shop,x,label\n007,1,0\n12,2,1\n")
    flags = [f"--train-data={tmp_path}/a.csv", f"--model-dir={tmp_path}/run", "--max-steps=1"]
    assert train.main([*flags, "--id-columns=shop:1000"]) == 0
    predictor = ek.Predictor(tmp_path / "run")
    expected = predictor({"shop": ["007", "12"], "x": [True, 2]})["logits"]
    assert (
        predictor(pd.read_csv(io.StringIO(text), dtype=str, index_col="x"))["logits"] == expected
    ).all()
    assert "dtype=str" not in caplog.text
    predictor(pd.read_csv(io.StringIO(text)))
    assert "dtype=str" in caplog.text
