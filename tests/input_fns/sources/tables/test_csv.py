import csv
import gzip
import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import input_fns
from estimator_kit import UsageError
from input_fns import open_source
from input_fns.reading import lines, paths
from tests.input_fns.support import read, served, write

CLEAN = "size,town,kind\n1.5,Köln,cat\n1234.25,Oslo,dog\n,Oslo,cat\n-3,,dog\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def table(folder, content, name="a.csv", **settings):
    return read(write(f"{folder}/{name}", content), **{"label_column": "kind"} | settings)


def test_training_statistics_encode_all_data_and_the_export_like_scikit_learn(folder):
    random = np.random.default_rng(0)
    numbers = random.normal([5, 1e4], [2, 300], (30_200, 2)).round(3)
    numbers[random.random(len(numbers)) < 0.1, 0] = np.nan
    numbers[30_000:] += 7
    towns = random.choice(["Bern", "Oslo", "Rome"], (len(numbers), 1))
    towns[-1] = "Graz"
    rows = [
        f"{a},{town},{b},{'ny'[int(b) % 2]}" for (a, b), (town,) in zip(numbers, towns, strict=True)
    ]
    paths = [
        write(f"{folder}/{name}.csv", "\n".join(["a,town,b,label", *part]).replace("nan", ""))
        for name, part in (("train", rows[:30_000]), ("test", rows[30_000:]))
    ]
    train = open_source(paths[0])
    found = read(paths[1], like=train)

    scaled = StandardScaler().fit(numbers[:30_000]).transform(numbers[30_000:])
    one_hot = OneHotEncoder(handle_unknown="ignore").fit(towns[:30_000]).transform(towns[30_000:])
    expected = np.hstack([np.nan_to_num(scaled), np.isnan(scaled[:, :1]), one_hot.toarray()])
    assert_allclose(found["inputs"], expected, atol=1e-5)
    assert train.classes == ["n", "y"]
    assert_array_equal(found["labels"], numbers[30_000:, 1].astype(int) % 2)
    raw = {"a": numbers[30_000:, 0], "b": numbers[30_000:, 1], "town": towns[30_000:, 0]}
    assert_allclose(served(train, **raw)["inputs"], expected, atol=1e-5)


SAVED_AS = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": SEMICOLONS,
    "grouped": SEMICOLONS.replace("1234", "1.234"),
    "grouped by commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "quoted decimal commas": CLEAN.replace("1234.25", '"1234,25"').replace("1.5", '"1,5"'),
    "money": CLEAN.replace("1.5", "$1.50").replace("-3", "\u22123"),
    "accounts": CLEAN.replace("-3", "(3)").replace("1.5", "\uff11.\uff15"),
    "trailing minus": CLEAN.replace("-3", "3-"),
    "split accents": CLEAN.replace("ö", "o\u0308"),
    "sep": "sep=;\n" + SEMICOLONS,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Animals, by town\n\n" + CLEAN,
    "padded title": "Animals;;\nkind;;\n;;\n" + SEMICOLONS,
    "header case": CLEAN.replace("size,town,kind", " SIZE , Town,Kind"),
    "spaces": CLEAN.replace(",", ", "),
    "all quoted": "".join('"' + x.replace(",", '","') + '"\n' for x in CLEAN.splitlines()),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "index column": "".join(f"{i or ''},{x}\n" for i, x in enumerate(CLEAN.splitlines())),
    "joined": CLEAN.replace(",Oslo,cat", "\ufeffsize,town,kind\n,Oslo,cat"),
    "missing words": CLEAN.replace("\n,Oslo", "\nN/A,Oslo"),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_files_as_people_save_them_read_like_clean_ones(tmp_path, variant):
    clean = open_source(write(tmp_path / "clean.csv", CLEAN), label_column="kind")
    expected = read(clean)
    for like in (None, clean):
        found = table(tmp_path, SAVED_AS[variant], name="saved", like=like)
        assert_allclose(found["inputs"], expected["inputs"], atol=1e-6)
        assert_array_equal(found["labels"], [0, 1, 0, 1])


def test_values_that_differ_only_in_spelling_are_pointed_out(tmp_path, caplog):
    assert table(tmp_path, CLEAN + "1,Oslo,Cat.\n")["labels"].tolist() == [1, 2, 1, 2, 0]
    assert "'cat', 'Cat.' count as different values" in caplog.text


def test_an_ambiguous_decimal_mark_must_be_stated(tmp_path):
    content = "x;kind\n1,250;a\n2;b\n"
    with pytest.raises(UsageError, match=r"line 2: '1,250' .* could be 1250 or 1.25"):
        table(tmp_path, content)
    assert_array_equal(table(tmp_path, content, decimal_mark="comma")["inputs"], [[-1], [1]])
    assert_array_equal(table(tmp_path, content, decimal_mark="point")["inputs"], [[1], [-1]])


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("tall,Oslo,cat", "'tall' in the column 'size' is not a number"),
        ("1_0,Oslo,cat", "'1_0' in the column 'size' is not a number"),
        ("1e99,Oslo,cat", "too large"),
        ("1,Oslo,", "the label is missing"),
        ("1,Oslo", "it has 2 cells, but the header on line 1 has 3"),
        ("1,Oslo,Norway,cat", "it has 4 cells"),
        ('1,"Os"lo,cat', "quotation mark"),
    ],
)
def test_a_bad_row_is_named_or_skipped(tmp_path, row, problem):
    content = CLEAN + '2,"two\nlines",cat\n' + row + "\n3,Oslo,dog\n"
    with pytest.raises(UsageError, match=f"a.csv, line 8: .*{problem}"):
        table(tmp_path, content)
    assert table(tmp_path, content, skip_bad_records=True)["labels"].tolist() == [0, 1] * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n\n", "a.csv is empty"),
        ("size,kind\n", "no examples in"),
        ("1,2,3\n4,5,6\n", "line 1: this is data. Add a header"),
        ("size,size,kind\n1,2,a\n", "2 columns are named 'size'"),
        ("size,kinds\n1,a\n", "no 'kind', .* Did you mean 'kinds'"),
        ("kind\na\n", "no feature left"),
        (CLEAN + '1,Oslo,"cat\n' + "1,Oslo,cat\n" * 3, "line 6: a quotation mark"),
        (CLEAN + "1,\0,cat\n", "line 6: it has a NUL"),
        (CLEAN + "x" * 200 + "\n", "line 6: it is longer than the limit"),
        (gzip.compress(CLEAN.encode())[:-9], "a.csv is damaged"),
        (b"PK\x03\x04" + b"\0" * 26 + b"[Content_Types].xml", "spreadsheet"),
    ],
    ids=range(11),
)
def test_a_bad_table_is_refused_even_when_skipping(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(UsageError, match=message):
        table(tmp_path, content, skip_bad_records=True)


def test_other_data_may_reorder_columns_and_lack_labels_but_not_features(tmp_path):
    train = open_source(write(tmp_path / "train.csv", CLEAN), label_column="kind")
    found = read(write(tmp_path / "a.csv", "note,town,size\nhi,Köln,1.5\n"), like=train)
    assert found.keys() == {"inputs"}
    assert_array_equal(found["inputs"], read(train)["inputs"][:1])
    with pytest.raises(UsageError, match="line 1: the header lacks 'town'"):
        table(tmp_path, "size,kind\n1,cat\n", like=train)
    with pytest.raises(UsageError, match="line 2: the label 'fox' is not among the classes"):
        table(tmp_path, "size,town,kind\n1,Oslo,fox\n", like=train)


def test_choosing_columns(tmp_path, caplog):
    rows = [f"person {i},{i % 2},{i},7,{i / 2},{i + 0.5}" for i in range(30)]
    content = "\n".join(["name,zip,secret,same,w,kind", *rows])
    found = table(
        tmp_path, content, ignore_features="secret", categorical_columns="ZIP", weight_column="w"
    )
    assert_array_equal(found["inputs"], [[0, 1, 0], [0, 0, 1]] * 15)
    assert_array_equal(found["example_weight"], np.arange(30) / 2)
    assert_array_equal(found["labels"], np.arange(30) + 0.5)
    assert "Leaving out the column 'name'" in caplog.text
    assert table(tmp_path, content, features=["secret"], limit=2)["inputs"].tolist() == [[-1], [1]]


def test_evaluating_with_its_own_statistics_warns(tmp_path, caplog):
    source = open_source(write(tmp_path / "a.csv", CLEAN), label_column="kind")
    read(source)
    assert "like=" in caplog.text
    caplog.clear()
    read(tmp_path / "a.csv", like=source)
    train = open_source(tmp_path / "a.csv", label_column="kind")
    input_fns.input_fn_builder(train, training=True)
    read(train)
    assert not caplog.text


def test_a_value_that_is_also_a_labels_name_is_no_header(tmp_path):
    path = write(tmp_path / "a.csv", "x,y,class\n" + "1,a,decoy\n" * 3 + "2,b,target\n" * 3)
    assert read(path)["inputs"].shape == (6, 5)
    with pytest.raises(UsageError, match="no 'decoy'"):
        open_source(path, label_column="decoy")


def test_the_training_datas_decimal_mark_settles_a_file_that_proves_none(tmp_path):
    train = open_source(write(tmp_path / "a.tsv", "x\tlabel\n1.250,5\t0\n2.500\t1\n"))
    assert read(write(tmp_path / "b.tsv", "x\tlabel\n2.500\t1\n"), like=train)["inputs"] == [[1]]


def test_stray_quotation_marks_swallow_no_rows_in_silence(tmp_path, caplog):
    content = 'item,kind\n"Big one,a\nfoo,b\npipe 5",a\n"Big" two,b\n'
    assert table(tmp_path, content.replace(",", "\t"))["labels"].tolist() == [0, 1, 0, 1]
    with pytest.raises(UsageError, match="line 5: a quotation mark"):
        table(tmp_path, content)
    assert "line 2: a quoted cell runs on to line 4" in caplog.text


def test_a_trial_knows_every_class_and_na_can_be_one(tmp_path):
    path = write(tmp_path / "a.csv", "x,label\n1,EU\n2,EU\n3,NA\n")
    assert open_source(path, limit=1, categorical_columns="label").classes == ["EU", "NA"]


def test_a_folder_of_parts_with_a_readme(tmp_path, caplog):
    for name in ("a.csv", "b.csv", "README.txt", "notes/c.md"):
        write(tmp_path / name, CLEAN)
    assert open_source(tmp_path, label_column="kind").num_examples == 8
    assert "Leaving out the folders" in caplog.text


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ("book.txt", "docs/README.txt"),
        ("book.txt", "2024/README.txt"),
        ("book.txt", "run1/vocab.txt"),
        ("train.csv.gz", "raw/dump.tar.gz"),
        ("train.csv.gz", "2024/dump.tar.gz"),
        ("a.csv", "out/predictions.csv"),
        ("part-1.csv", "backup/part-1.csv"),
        ("part-1.csv", "val/part-2.csv"),
    ],
)
def test_what_is_no_more_of_the_data_is_only_left_out(tmp_path, caplog, own, other):
    for name in (own, other):
        write(tmp_path / name, CLEAN)
    found = paths.data_files_in(str(tmp_path))
    paths.refuse_data_further_down(found, given=[str(tmp_path)])
    assert found == [str(tmp_path / own)]
    assert "Leaving out the folders" in caplog.text


@pytest.mark.parametrize("further", ["2024/c.csv", "year=2024/c.csv", "more/part-3.csv"])
def test_parts_in_a_folder_further_down_are_not_left_out(tmp_path, further):
    for name in ("part-1.csv", "part-2.csv", further):
        write(tmp_path / name, CLEAN)
    with pytest.raises(UsageError, match=further) as refusal:
        open_source(tmp_path, label_column="kind", cache=True).refuse_data_left_out()
    advised = str(refusal.value).split("'")[1::2]
    assert [open_source(x, label_column="kind").num_examples for x in advised] == [8, 12]


@pytest.mark.parametrize("block", [7, 50, 1 << 20])
@pytest.mark.parametrize("dialect", ["minimal", "all", "spark"])
def test_any_text_survives_quoting_wherever_the_blocks_end(tmp_path, monkeypatch, block, dialect):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", block)
    random, pieces = np.random.default_rng(block), ["a", "b", ",", '"', "\n", "\\", "é", " ", ";"]
    texts = ['x"x"x', *(f"x{''.join(random.choice(pieces, i % 5))}x" for i in range(60))]
    escapes = {"doublequote": False, "escapechar": "\\"} if dialect == "spark" else {}
    quoting = csv.QUOTE_MINIMAL if dialect == "minimal" else csv.QUOTE_ALL
    writer = csv.writer(content := io.StringIO(), quoting=quoting, **escapes)
    writer.writerows([("n", "label"), *enumerate(texts)])
    source = open_source(write(tmp_path / "a.csv", content.getvalue()))
    assert [source.classes[each] for each in read(source)["labels"]] == texts


@pytest.mark.parametrize("separator", ["\t", " ", ","])
def test_r_gives_the_header_no_cell_for_the_row_names(tmp_path, separator):
    content = '"x" "kind"\n"Fiat" 0.5 "a"\n"Volvo" 0.7 "b"\n'.replace(" ", separator)
    found = table(tmp_path, content)
    assert_allclose(found["inputs"], [[-1], [1]], atol=1e-6)
    assert found["labels"].tolist() == [0, 1]


def test_a_bad_line_is_named_in_a_later_block_and_not_beyond_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 64)
    content = "x,kind\n" + "1,a\n" * 40 + "\n" + "2,b\n" * 40 + "oops,a\n3\n"
    with pytest.raises(UsageError, match="line 83: 'oops'"):
        table(tmp_path, content)
    assert len(table(tmp_path, content, limit=80)["labels"]) == 80


def test_types_and_the_decimal_mark_come_from_all_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 64)
    rows = (
        ["950\t\t.\t7\ta", "1.250\t\t.\t7\tb"] * 20
        + ["1.250.000\tSAVE\t4\tx\ta"]
        + ["5\t\t6\tx\tb"] * 60
    )
    found = table(tmp_path, "\n".join(["price\tcoupon\tsas\tcode\tkind", *rows]))["inputs"]
    numbers = [[950, np.nan], [1250, np.nan]] * 20 + [[1_250_000, 4]] + [[5, 6]] * 60
    scaled = StandardScaler().fit_transform(numbers)
    one_hot = OneHotEncoder().fit_transform([row.split("\t")[1::2] for row in rows]).toarray()
    assert_allclose(found, np.c_[np.nan_to_num(scaled), np.isnan(scaled[:, 1]), one_hot], atol=1e-5)


@pytest.mark.parametrize(("first", "step"), [(1_700_000_000, 1), (20240101, 1), (52.52, 1e-5)])
def test_close_values_are_centred_before_they_become_float32(tmp_path, first, step):
    values = first + step * np.arange(28)
    path = write(tmp_path / "a.csv", "t,label\n" + "".join(f"{x},1\n" for x in values))
    source, expected = open_source(path), StandardScaler().fit_transform(values[:, None])
    assert_allclose(read(source)["inputs"], expected, atol=1e-5)
    assert_allclose(served(source, t=values)["inputs"], expected, atol=1e-5)


def test_a_decimal_comma_that_only_other_columns_prove_is_pointed_out(tmp_path, caplog):
    table(tmp_path, 'price,items,kind\n1.250,"12,15",a\n2.500,7,b\n')
    assert "Reading '1.250' in the column 'price'" in caplog.text
