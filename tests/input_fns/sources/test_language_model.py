import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import estimator_kit as ek
from estimator_kit import UsageError
from input_fns import input_fn_builder, open_source
from input_fns.reading import lines
from tests.input_fns.support import read, served, write


def ids(text):
    return [1 if byte == 10 else byte + 3 for byte in text.encode()]


def test_each_line_predicts_its_next_bytes(folder):
    path = write(f"{folder}/a.txt", "\ufeffé!\r\n\r\nx marks it")
    source = open_source(path, sequence_length=5)
    found = read(source)
    assert_array_equal(found["inputs"], [[*ids("\né!"), 0], ids("\nx ma")])
    assert_array_equal(found["labels"], [[*ids("é!\n"), 0], ids("x mar")])
    assert_array_equal(found["labels_mask"], found["labels"] > 0)
    assert source.truncated == {"text": 1}
    exported = served(source, text=["é!", "x marks it", ""])["inputs"]
    assert_array_equal(exported, [*found["inputs"], [1, 0, 0, 0, 0]])


def test_words_come_from_the_training_text(tmp_path):
    path = write(tmp_path / "a.txt", "b a b\nc b a\n")
    train = open_source(path, tokens="words", vocabulary_size=2, sequence_length=5)
    found = read(write(tmp_path / "b.txt", "c  a\tb\n"), like=train)
    assert_array_equal(found["labels"], [[2, 4, 3, 1, 0]])
    assert_array_equal(served(train, text=["c  a\tb"])["inputs"], found["inputs"])


@pytest.mark.parametrize("length", [1, 4, 7, 100])
@pytest.mark.parametrize("tokens", ["bytes", "words"])
def test_a_corpus_labels_each_token_once_however_long_its_lines(
    tmp_path, monkeypatch, length, tokens
):
    text = "to be or not to be or to be\n\nbe"
    path = write(tmp_path / "a.txt", text)
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 6)
    found = read(path, data_format="corpus", sequence_length=length, tokens=tokens)
    expected = ids(text + "\n") if tokens == "bytes" else [4, 3, 5, 6, 4, 3, 5, 4, 3, 1, 1, 3, 1]
    is_real = found["labels_mask"] > 0
    assert found["labels"][is_real].tolist() == expected
    assert found["inputs"][is_real].tolist() == [1, *expected[:-1]]
    with pytest.raises(UsageError, match=r"line 1: it is longer .*--data-format=corpus"):
        open_source(path)


def test_a_corpus_stays_one_for_other_data_and_for_the_export(tmp_path):
    path = write(tmp_path / "a.txt", "a b\nc d")
    train = open_source(path, data_format="corpus", tokens="words", sequence_length=6)
    assert_array_equal(read(path, like=train)["inputs"], [[1, 3, 4, 1, 5, 6]])
    assert_array_equal(served(train, text=["a b\nc d"])["inputs"], [[1, 3, 4, 1, 5, 6]])


@pytest.mark.parametrize(
    ("name", "header", "settings"),
    [("a.txt", "", {"tokens": "words"}), ("a.csv", "review,label\n", {"text_column": "review"})],
)
def test_the_default_length_does_not_cut_most_texts(tmp_path, caplog, name, header, settings):
    short, long = "so dull ,0\n", "so good " * 100 + ",1\n"
    few = open_source(write(tmp_path / "few" / name, header + short * 3 + long), **settings)
    assert "truncated in 1 of the 4" in caplog.text
    path = write(tmp_path / name, header + short + long * 3)
    with pytest.raises(UsageError, match=r"in 3 of the 4 .* --sequence-length: 202 keeps"):
        open_source(path, **settings)
    assert not open_source(path, sequence_length=202, **settings).truncated
    assert open_source(path, sequence_length=128, **settings).num_examples == 4
    assert open_source(path, like=few).num_examples == 4


def test_an_estimator_cannot_score_text_that_has_a_vocabulary_of_its_own(tmp_path):
    def model_fn(features, mode, params):
        return tf.estimator.EstimatorSpec(mode, {"ids": features["inputs"]}, tf.constant(0.0))

    estimator = tf.estimator.Estimator(model_fn, str(tmp_path / "run"), params={"batch_size": 2})
    train = open_source(write(tmp_path / "a.txt", "a a b\n"), tokens="words")
    path = write(tmp_path / "b.txt", "b b a\n")
    own = input_fn_builder(open_source(path, tokens="words"), training=False)
    own.example_specs()
    for use in (estimator.evaluate, lambda input_fn: next(estimator.predict(input_fn))):
        with pytest.raises(UsageError, match="like=the training source"):
            use(own)
    options = ek.Options(model_dir=str(tmp_path / "driven"), max_steps=1)
    with pytest.raises(UsageError, match="own statistics"):
        ek.train_and_evaluate(model_fn, lambda: pytest.fail("It trained first."), own, options)
    alike = input_fn_builder(open_source(path, like=train), training=False)
    assert next(estimator.predict(alike))["ids"][:4].tolist() == [1, 4, 4, 3]
