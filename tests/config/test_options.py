import copy
import dataclasses
import pathlib
import pickle
import re

import pytest
import yaml

from estimator_kit import Options, UsageError, train
from estimator_kit.config import file, flags
from estimator_kit.config.options import GROUPS, OPTIONS, as_params, check
from estimator_kit.contract.wording import flag


@pytest.mark.parametrize(
    ("name", "text", "items"),
    [
        ("freeze", r"dense_\d{1,2}", (r"dense_\d{1,2}",)),
        ("freeze", "^a[,_]b, (c|d) ,e", ("^a[,_]b", "(c|d)", "e")),
        ("features", "a b,grid:float[2,3]", ("a b", "grid:float[2,3]")),
        ("save_at_steps", "[1e3, 20]", (1000, 20)),
        ("rates", "1e-1,0.010", (0.1, 0.01)),
        ("image_size", "32X24x3", (32, 24, 3)),
        ("profile_steps", "5:6", (5, 6)),
    ],
)
def test_a_list_is_a_tuple_and_reaches_users_as_its_text(name, text, items):
    options = flags.parse([f"{flag(name)}={text}"], "train")
    assert options == Options(**{name: text}) == Options(**{name: list(items)})
    assert getattr(options, name) == dataclasses.asdict(options)[name] == items
    copies = pickle.loads(pickle.dumps(options)), copy.deepcopy(options)
    for each in (options, dataclasses.replace(options, seed=1), *copies):
        assert as_params(each)[name] == text


def test_an_item_with_a_comma_survives_the_config_file(tmp_path):
    options = Options(features=["Smith, J.", "age"], export_files=[pathlib.Path("a")])
    (path := tmp_path / "config.yaml").write_text(file.dump(options))
    assert Options(**file.load(str(path))).features == ("Smith, J.", "age")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"optimizer": "lamb"}, "no choice 'lamb'. Use one of adafactor, .*or module:attr"),
        ({"tokens": "a:b"}, "no choice 'a:b'. Use one of bytes, words"),
        ({"rates": "0.1,fast"}, "--rates takes numbers"),
        ({"boundaries": "0.5"}, "--boundaries takes whole numbers"),
        ({"warmup_start": 0.1}, "--warmup-start needs --warmup-steps"),
        ({"decay_steps": 1, "decay_epochs": 1}, "--decay-steps or --decay-epochs, not both"),
    ],
)
def test_a_parts_options_are_refused_only_when_it_is_built(given, message):
    options = Options(**given)
    with pytest.raises(UsageError, match=message):
        check(options, *GROUPS)


def test_help_lists_each_flag_once_under_its_group(capsys):
    with pytest.raises(SystemExit):
        train.main(["--help"])
    text = capsys.readouterr().out
    sections = dict(re.findall(r"^(\w.*):\n((?: .*\n)+)", text, re.MULTILINE))
    listed = {key: re.findall(r"^  (--[\w-]+)", x, re.MULTILINE) for key, x in sections.items()}
    assert listed["Head"][:2] == ["--head", "--num-classes"]
    assert sorted(x for each in listed.values() for x in each) == sorted(
        map(flag, ["config", "job_dir", *OPTIONS])
    )
    assert "adafactor, adagrad, adam" in " ".join(sections["Optimizer"].split())
    assert not re.search(r"`|\.md", text)


def test_a_python_callers_config_claims_no_optimizer_or_rate_that_it_did_not_give():
    written = yaml.safe_load(file.dump(Options(dropout=0.5)))
    assert [written[key] for key in ("learning_rate", "optimizer", "dropout")] == [None, None, 0.5]
    written = yaml.safe_load(file.dump(Options(model="mlp")))
    assert (written["learning_rate"], written["optimizer"]) == (0.001, "adam")


@pytest.mark.parametrize(
    ("content", "direction"),
    [
        ("format: 1\nplateau_metric: margin", "max"),
        ("format: 1\nplateau_metric: margin\nplateau_direction:", None),
        ("format: 1\nplateau_metric: loss", None),
        ("plateau_metric: margin", None),
    ],
)
def test_only_a_run_from_before_the_plateaus_direction_keeps_maximising(
    tmp_path, content, direction
):
    (path := tmp_path / "config.yaml").write_text(content)
    assert file.load(path.as_uri()).get("plateau_direction") == direction
