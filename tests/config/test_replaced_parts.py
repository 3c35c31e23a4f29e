"""A flag may replace a part of a run's config, whatever that config has set for the old part."""

import pathlib

import pytest

from estimator_kit import UsageError, train
from estimator_kit.assembly import assemble
from estimator_kit.config import file, flags
from tests.pretrained import tiny_bert

BERT = ["--pretrained=bert", "--text-column=text"]


@pytest.fixture(autouse=True)
def _data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_bert.write(tmp_path / "bert")
    rows = "".join(f"a good film,{number % 3}\n" for number in range(40))
    pathlib.Path("a.csv").write_text("text,label\n" + rows)


def resolved(*arguments):
    return assemble.assemble(flags.parse(["--model-dir=run", *arguments], "train")).options


def config_of(*arguments):
    """Writes the config that a run with these flags would."""
    pathlib.Path("old.yaml").write_text(file.dump(resolved("--train-data=a.csv", *arguments)))
    return "--config=old.yaml"


@pytest.mark.parametrize(
    ("first", "second", "as_if"),
    [
        (BERT, ["--optimizer=sgd"], BERT),
        (BERT, ["--optimizer=adam"], BERT),
        (BERT, ["--optimizer=tf_keras.optimizers.legacy:SGD"], BERT),
        ([*BERT, "--decay-power=2"], ["--schedule=constant"], BERT),
        ([*BERT, "--dropout=0.2"], ["--model=text_cnn"], ["--text-column=text", "--dropout=0.2"]),
        ([*BERT, "--learning-rate=0.5"], ["--model=text_cnn"], [BERT[1], "--learning-rate=0.5"]),
        (["--text-column=text", "--embedding-size=8"], BERT, []),
        (["--beta1=0.5", "--epsilon=0.1"], ["--optimizer=rmsprop"], ["--epsilon=0.1"]),
        (["--schedule=cosine", "--decay-epochs=2"], ["--schedule=constant"], []),
        (["--head=classification", "--top-k=2"], ["--head=regression"], []),
        (["--warmup-steps=5", "--warmup-start=0.1"], ["--warmup-steps=0"], []),
    ],
    ids=" ".join,
)
def test_the_result_is_that_of_the_flags_alone(first, second, as_if):
    expected = resolved("--train-data=a.csv", *as_if, *second)
    assert resolved(config_of(*first), *second) == expected


def test_the_network_follows_from_other_pretrained_weights():
    pathlib.Path("old.yaml").write_text("model: resnet18\npretrained: timm/resnet18.a1_in1k\n")
    assert flags.parse(["--config=old.yaml", "--pretrained=other"], "train").model is None


def test_a_flag_or_a_config_that_contradicts_itself_is_still_refused():
    with pytest.raises(UsageError, match="--epsilon means nothing for --optimizer=sgd"):
        resolved(config_of(), "--optimizer=sgd", "--epsilon=0.1")
    pathlib.Path("own.yaml").write_text("optimizer: sgd\nepsilon: 0.1\n")
    with pytest.raises(UsageError, match="--epsilon means nothing for --optimizer=sgd"):
        resolved("--config=own.yaml", "--optimizer=sgd", "--schedule=cosine")


def test_the_run_says_what_it_left_out_and_its_own_config_lacks_that(capsys):
    config = config_of("--beta1=0.5")
    assert train.main([config, "--optimizer=sgd", "--max-steps=1", "--mode=train"]) == 0
    assert "Leaving out the config's --beta1=0.5" in capsys.readouterr().out
    assert file.load("run/config.yaml")["beta1"] is None
