import pathlib

import numpy as np
import pytest

from estimator_kit import Options, UsageError
from estimator_kit.config import file, flags


def parse(*arguments):
    return flags.parse(arguments, "train")


def from_config(tmp_path, content, *arguments):
    path = tmp_path / "config.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return parse(f"--config={path}", *arguments)


def test_the_templates_defaults():
    options = parse()
    assert (options.max_steps, options.train_batch_size) == (1000, 16)
    assert (options.save_checkpoints_steps, options.use_tpu, options.tpu) == (100, False, None)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--max-steps=5", {"max_steps": 5}),
        ("--max_steps 5", {"max_steps": 5}),
        ("-max_steps 1e3", {"max_steps": 1000}),
        ("-- --max-steps 2 --max-steps 3.0", {"max_steps": 3}),
        ("--use-tpu", {"use_tpu": True}),
        ("--use_tpu True --seed 0", {"use_tpu": True, "seed": 0}),
        ("--use-tpu --tpu=virtual://8", {"use_tpu": True, "tpu": "virtual://8"}),
        ("--use-tpu --use-tpu=false", {}),
        ("--use-tpu --use_tpu False", {}),
        ("--use-tpu --nouse_tpu", {}),
        ("--tpu= --seed None", {}),
        ("--model-dir=a_b=c%d", {"model_dir": "a_b=c%d"}),
    ],
)
def test_spellings(line, expected):
    assert parse(*line.split()) == Options(**expected)


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("--staging x --api_key=hunter2 --offset -1 --seed 3", "--staging, --api_key, --offset"),
        ("--api_key -hunter2 --dry -seed 3 -x", "--api_key, --dry, -x"),
    ],
)
def test_unknown_flags_are_an_error_that_omits_their_values(line, names):
    with pytest.raises(UsageError, match=f"^Unknown flags {names}. See --help") as refusal:
        parse(*line.split())
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--max-step=5", "Did you mean --max-steps"),
        ("--learning_rat 1", "Did you mean --learning-rate"),
        ("--usetpu", "Did you mean --use-tpu"),
        ("--batch-size=8", "Did you mean --train-batch-size or --eval-batch-size"),
        ("--data-dir=.", "Did you mean --train-data"),
        ("--train_file a.csv", "Did you mean --train-data"),
        ("--train_steps=5", "Did you mean --max-steps"),
        ("--width=64", "For a setting of your own, give --params=width=VALUE"),
        ("--lr=0.1", "Did you mean --learning-rate"),
        ("-LR 0.1", "Did you mean --learning-rate"),
        ("--base_lr 0.1", "Did you mean --learning-rate"),
        ("--wd=0.1", "Did you mean --weight-decay"),
        ("--bs=8", "Did you mean --train-batch-size or --eval-batch-size"),
        ("--n_epochs=8", "Did you mean --num-epochs"),
        ("--max_iter=8", "Did you mean --max-steps"),
        ("--init-ckpt=a", "Did you mean --init-checkpoint"),
        ("--val_data=a", "Did you mean --eval-data"),
        ("--max_seq_len=8", "Did you mean --sequence-length"),
        ("--ema=0.9", "Did you mean --moving-average-decay"),
        ("--opt=sgd", "Did you mean --optimizer"),
        ("--tup=x", "Did you mean --tpu"),
        ("--Max-Steps=1", "Did you mean --max-steps"),
        ("--save=1", "Did you mean --save-checkpoints-steps"),
        ("--max-steps=ten", "--max-steps must be a whole number, not 'ten'"),
        ("--max-steps=1.5", "whole number"),
        ("--max-steps=1e999999", "whole number"),
        ("--max-steps -1", "at least 1"),
        ("--max-steps", "expected one argument"),
        ("--learning-rate=nan", "must be a number"),
        ("--use-tpu virtual://8", "true or false"),
        ("--model-dir=", "must not be empty"),
        ("stray", "Unrecognized arguments: stray"),
        ("--config=nowhere.yaml", "nowhere.yaml: No such file"),
    ],
)
def test_mistakes(line, message):
    with pytest.raises(UsageError, match=message):
        parse(*line.split())


def test_options_are_checked_and_made_plain_in_python_too():
    options = Options(model_dir=pathlib.Path("run"), max_steps=np.int64(3), learning_rate=1)
    assert file.dump(options).startswith(
        "format: 1\nmodel_dir: run\nmode: train_and_eval\nmax_steps: 3\n"
    )
    with pytest.raises(UsageError, match="whole number"):
        Options(max_steps=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_config_files_as_people_save_them_and_flags_win(tmp_path, encoding):
    text = (
        "# é\r\nmax-steps: 5\r\nlearning_rate: 1e-2\r\nuse_tpu: yes\r\nmodel_dir: 010\r\ntpu:\r\n"
    )
    options = from_config(tmp_path, text.encode(encoding), "--max-steps=7")
    assert options == Options(max_steps=7, learning_rate=0.01, use_tpu=True, model_dir="010")


def test_a_flag_replaces_the_files_alternative_to_it(tmp_path):
    assert from_config(tmp_path, "model: a", "--model-fn=b:c") == Options(model_fn="b:c")


@pytest.mark.parametrize("text", ["null", "no", "1e3", "a: b # c", "=1+1", "日本\nx", "~", "None"])
def test_a_written_config_reads_back(tmp_path, text):
    options = Options(model_dir=text, train_data=text, learning_rate=1e-7, seed=2**63 - 1)
    assert from_config(tmp_path, file.dump(options)) == options


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# max_steps: 5", "sets nothing"),
        ("seed: 1\nmax_step: 5", "line 2: unknown key 'max_step'. Did you mean max_steps"),
        ("seed: 1\nseed: 2", "line 2: seed is set twice"),
        ("seed: [1]", "line 1: seed takes a single value"),
        ("learning_rate: 0,01", "line 1: .* must be a number"),
        ("- seed", "one `key: value` per line"),
        ("seed: 1\n\tmax_steps: 2", "line 2: this is not valid YAML"),
        (b"model_dir: caf\xe9", "not valid YAML in UTF-8"),
    ],
)
def test_config_mistakes_name_the_line(tmp_path, content, message):
    with pytest.raises(UsageError, match=f"config.yaml.*{message}"):
        from_config(tmp_path, content)


def test_a_config_with_lists_pasted_from_a_page(tmp_path):
    content = "limit:\xa05\nimage_size: [8, 6]\nfeatures:\n- a b\n- c, d\n"
    assert from_config(tmp_path, content) == Options(
        limit=5, image_size=(8, 6), features=("a b", "c, d")
    )
