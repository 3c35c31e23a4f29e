import pytest

from estimator_kit.compat.legacy.releases import pins, written_for

RELEASES = list(written_for.LAST_PATCHES)


@pytest.mark.parametrize(
    ("name", "text", "release"),
    [
        ("requirements.txt", "# tensorflow==2.3\ntensorflow-hub==0.12\nTensorFlow==2.10.0", "2.10"),
        ("requirements.txt", "tensorflow_gpu == 2.1.0  # old", "2.1"),
        ("requirements-gpu.txt", "tensorflow[and-cuda]>=2.4, <2.9; os_name=='posix'", "2.8"),
        ("requirements/base.txt", "tensorflow>=2.4", "2.4"),
        ("requirements.txt", "tensorflow~=2.5.1", "2.5"),
        ("requirements.txt", "tensorflow<2", "1.15"),
        ("requirements.txt", "tensorflow==2.0.0-rc1", "2.0"),
        ("requirements.txt", "tensorflow==2.18.0", None),
        ("setup.py", "setup(install_requires=['numpy>=1.1', 'tensorflow-cpu<=2.6.2'])", "2.6"),
        ("setup.cfg", "[options]\ninstall_requires =\n  tensorflow==2.7.*", "2.7"),
        ("pyproject.toml", 'tensorflow = "^2.8.1"', "2.8"),
        ("pyproject.toml", 'tensorflow = { extras = ["a"], version = "~2.9" }', "2.9"),
        ("Pipfile", '[packages]\ntensorflow = "==2.3.1"', "2.3"),
        ("Pipfile.lock", '"tensorflow": {\n"hashes": ["a"],\n"version": "==2.2.0"}', "2.2"),
        ("poetry.lock", 'tensorflow = ">=2.1"\nname = "tensorflow"\nversion = "2.9.1"', "2.9"),
        ("requirement.txt", "tensorflow      1.15.2      pypi_0    pypi", "1.15"),
        ("environment.yml", "dependencies:\n- conda-forge::tensorflow=2.4.1=gpu_py39", "2.4"),
        ("environment.yaml", "dependencies:\n- tensorflow-gpu=2.1", "2.1"),
        ("Dockerfile", "FROM tensorflow/tensorflow:2.10.1-gpu", "2.10"),
        ("Dockerfile.train", "FROM example/tf2-gpu.2-6", "2.6"),
        ("config.yaml", "trainingInput:\n  runtimeVersion: '2.10'", "2.10"),
        ("submit.sh", "submit --runtime-version 1.15 \\", "1.15"),
    ],
)
def test_each_kind_of_file(tmp_path, name, text, release):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    assert pins.find("tensorflow", tmp_path).best_of(RELEASES) == release


def test_it_looks_upwards_as_far_as_the_repository(tmp_path):
    script = tmp_path / "project" / "src" / "train.py"
    script.parent.mkdir(parents=True)
    (tmp_path / "project" / ".git").mkdir()
    (tmp_path / "requirements.txt").write_text("tensorflow==2.4.0")
    text = "Keras-Applications==1.0.8\r\ntf-keras==2.15\r\nKeras==2.2.4\r\n"
    (tmp_path / "project" / "requirements.txt").write_text(text, "utf-16")
    assert pins.find("tensorflow", script) is None
    pin = pins.find("keras", script)
    assert (pin.line, pin.best_of(["2.1.6", "2.2.4", "2.3.1"])) == (3, "2.2.4")


def test_one_release_goes_before_a_range(tmp_path):
    (tmp_path / "requirements.txt").write_text("tensorflow>=2.1")
    (tmp_path / "Dockerfile").write_text("FROM tensorflow/tensorflow:2.5.0")
    assert pins.find("tensorflow", tmp_path).best_of(RELEASES) == "2.5"
