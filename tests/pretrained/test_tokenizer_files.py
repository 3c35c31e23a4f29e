"""A BERT's folder gives the tokens that `transformers` gives, however it states its settings."""

import pytest

from estimator_kit import UsageError
from estimator_kit.pretrained.model import Pretrained
from input_fns.sources.text_columns.tokenizer import Tokenizer
from tests.pretrained import tokenizer_folders as folders
from tests.pretrained.support import fixture
from tests.pretrained.tokenizer_folders import settings, whole

EXPECTED = fixture("tokenizers")


def ids(folder, *columns):
    tokenizer = Tokenizer(Pretrained.load(folder).tokenizer, len(columns), folders.LENGTH)
    features = tokenizer.encode_texts(columns).features
    rows = zip(features["input_ids"], features["input_mask"], strict=True)
    return [row[mask > 0].tolist() for row, mask in rows]


@pytest.mark.parametrize("name", folders.FOLDERS)
def test_the_ids_are_those_of_transformers(tmp_path, name):
    folder = folders.write(tmp_path, folders.FOLDERS[name])
    first, second = folders.PAIR
    assert ids(folder, folders.TEXTS) + ids(folder, [first], [second]) == EXPECTED[name]


@pytest.mark.parametrize("files", [{}, {"tokenizer.json": whole(lowercase=False)}])
def test_without_settings_a_cased_vocabulary_keeps_its_capitals(tmp_path, files):
    assert ids(folders.write(tmp_path, files), ["Paris"]) == [[2, folders.WORDS.index("Paris"), 3]]


def test_a_token_without_an_embedding_is_spelt_out(tmp_path):
    files = {"added_tokens.json": {"covid": folders.NEXT}}
    (found,) = ids(folders.write(tmp_path, files, vocab_size=folders.NEXT), ["covid"])
    assert [folders.WORDS[each] for each in found] == ["[CLS]", "co", "##vid", "[SEP]"]


def test_a_run_keeps_its_tokenizer_whatever_lies_beside_it(tmp_path):
    before = Pretrained.load(folders.write(tmp_path / "model", {"tokenizer.json": whole()}))
    run = folders.write(tmp_path / "run", settings(do_lower_case=False))
    for name, text in before.sidecars().items():
        (tmp_path / "run" / name).write_text(text, "utf-8")
    assert ids(run, ["Paris"]) == [[2, folders.WORDS.index("paris"), 3]]


_JAPANESE = {"tokenizer_class": "BertJapaneseTokenizer"}


@pytest.mark.parametrize(
    ("files", "config", "message"),
    [
        (settings(), _JAPANESE, "its tokenizer is BertJapaneseTokenizer"),
        (settings(**_JAPANESE) | {"tokenizer.json": whole()}, {}, "is BertJapaneseTokenizer"),
        (settings(tokenizer_class="XLMRobertaTokenizer"), {}, "is XLMRobertaTokenizer"),
        (settings(unk_token="<?>"), {}, r"vocabulary lacks <\?>"),
        (settings(added_tokens_decoder={"7": {}}), {}, "a file of its settings"),
        ({"added_tokens.json": {"covid": "x"}}, {}, "a file of its settings"),
    ],
)
def test_what_cannot_be_followed_is_refused(tmp_path, files, config, message):
    with pytest.raises(UsageError, match=message) as refusal:
        Pretrained.load(folders.write(tmp_path, files, **config))
    assert str(refusal.value).count("Cannot use") == 1
