import gzip

import pytest

from estimator_kit import UsageError
from input_fns import open_source
from tests.input_fns.support import write


def classes(folder, text, saved_as, name="a.csv", **settings):
    content = text.encode(saved_as)
    path = write(folder / name, gzip.compress(content) if name.endswith(".gz") else content)
    return open_source(path, **settings).classes


@pytest.mark.parametrize(
    "saved_as", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_usual_encodings_need_no_flag(tmp_path, caplog, saved_as):
    text = "size,label\n1,Köln\n2,€ zone\n"
    assert classes(tmp_path, text, saved_as) == ["Köln", "€ zone"]
    assert ("give --encoding" in caplog.text) == (saved_as == "cp1252")


@pytest.mark.parametrize("saved_as", ["utf-8", "cp1252"])
def test_a_lone_accent_after_much_ascii(tmp_path, saved_as):
    text = "size,label\n" + f"1,{'x' * 200}\n" * 1500 + "2,café\n"
    assert classes(tmp_path, text, saved_as, "a.csv.gz")[0] == "café"


@pytest.mark.parametrize(("encoding", "word"), [("cp1251", "кошка"), ("shift_jis", "子猫")])
def test_any_other_encoding_is_stated_or_pointed_out(tmp_path, caplog, encoding, word):
    text = f"size,label\n1,{word}\n2,dog\n"
    assert classes(tmp_path, text, encoding, encoding=encoding) == ["dog", word]
    try:
        classes(tmp_path, text, encoding)
    except UsageError as error:
        told = str(error)
    else:
        told = caplog.text
    assert "--encoding" in told


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("utf-8", "line 3: .* not valid utf-8"),
        ("klingon", "no 'klingon'"),
        ("hex", "no 'hex'"),
    ],
)
def test_a_wrong_encoding(tmp_path, encoding, message):
    with pytest.raises(UsageError, match=message):
        classes(tmp_path, "size,label\n1,a\n2,é\n", "cp1252", encoding=encoding)


@pytest.mark.parametrize(
    ("town", "saved_as"), [("Казань", "cp1251"), ("上海", "gbk"), ("Πάτρα", "cp1253")]
)
def test_another_script_is_not_read_as_windows_1252(tmp_path, town, saved_as):
    text = f"size,label\n1,Oslo\n2,{town}\n"
    with pytest.raises(UsageError, match="Give its --encoding"):
        classes(tmp_path, text, saved_as)
    assert classes(tmp_path, text, saved_as, encoding=saved_as) == ["Oslo", town]


@pytest.mark.parametrize("label", ["€€€€", "Hämeenlinna pää", "informação"])
def test_western_text_with_several_signs_in_a_row(tmp_path, label):
    assert classes(tmp_path, f"size,label\n1,A\n2,{label}\n", "cp1252") == ["A", label]


def test_one_stray_byte_does_not_garble_a_utf_8_file(tmp_path):
    content = "size,label\n1,Köln\n2,Genève\n".encode() + "3,Málaga\n".encode("cp1252")
    with pytest.raises(UsageError, match="line 4: this is not valid utf-8"):
        open_source(write(tmp_path / "a.csv", content))
