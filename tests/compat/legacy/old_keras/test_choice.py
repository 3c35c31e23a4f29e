"""Which release of standalone Keras a project gets."""

import pytest

from estimator_kit.compat.legacy.originals.old_keras import choice
from estimator_kit.contract.errors import UsageError


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    def choose(requirements, variable=""):
        (tmp_path / ".git").mkdir(exist_ok=True)
        (tmp_path / "requirements.txt").write_text(requirements.replace(" ", "\n"))
        monkeypatch.setenv(choice.VARIABLE, variable)
        return choice.for_project([tmp_path / "src/train.py"])

    return choose


@pytest.mark.parametrize(
    ("requirements", "variable", "releases"),
    [
        ("numpy tf-keras==2.15.0 keras-rl==0.4.2", "", "2.2.4 1.0.8 1.1.2"),
        ("Keras==2.3.1", "", "2.3.1 1.0.8 1.1.2"),
        ("keras==2.0", "", "2.0.0 1.0.8 1.1.2"),
        ("keras>=2.0.8", "", "2.2.4 1.0.8 1.1.2"),
        ("keras>=2.3", "", "2.3.1 1.0.8 1.1.2"),
        ("keras<2.2", "", "2.1.6 1.0.8 1.1.2"),
        ("keras==2.2.2", "", "2.2.2 1.0.4 1.0.2"),
        ("Keras-Applications==1.0.6 Keras_Preprocessing==1.0.5", "", "2.2.4 1.0.6 1.0.5"),
        ("keras==2.4.3", "", "tf.keras 1.0.8 1.1.2"),
        ("keras>=2.6", "", "tf.keras 1.0.8 1.1.2"),
        ("keras==2.2.4", "tf.keras", "tf.keras 1.0.8 1.1.2"),
        ("keras==1.2.2", "2.1", "2.1.6 1.0.8 1.1.2"),
    ],
)
def test_the_releases_and_a_child_gets_the_same(chosen, requirements, variable, releases):
    found = chosen(requirements, variable)
    assert list(found.releases.values()) == releases.split()
    assert chosen("", found.as_variable()).releases == found.releases


def test_the_command_names_only_what_is_not_usual(chosen):
    assert chosen("keras==2.3.1").command() == "estimator-kit install-contrib"
    assert chosen("keras==2.1.6").command() == "estimator-kit install-contrib --also keras==2.1.6"


@pytest.mark.parametrize(
    ("requirements", "variable", "message"),
    [
        ("keras==1.2.2", "", r"keras==1.2.2 in .*requirements.txt:1.*ESTIMATOR_KIT_KERAS=2.2.4"),
        ("", "2.2.9", "ESTIMATOR_KIT_KERAS names '2.2.9'. For keras, it takes: 2.0.0, "),
        ("", "torch==2.2.4", "takes releases of keras, "),
    ],
)
def test_a_release_that_cannot_be_had(chosen, requirements, variable, message):
    with pytest.raises(UsageError, match=message):
        chosen(requirements, variable)
