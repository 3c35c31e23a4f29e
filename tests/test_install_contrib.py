"""`estimator-kit install-contrib`, with small wheels in place of TensorFlow's."""

import contextlib
import hashlib
import importlib.util
import os
import pathlib
import shutil
import signal
import socket
import subprocess
import sys
import zipfile

import pytest

from estimator_kit import install_contrib
from estimator_kit.compat.legacy.originals import loader, unpacking, wheels
from estimator_kit.compat.legacy.originals.old_keras import choice, published
from tests import forking

UV = shutil.which("uv")
CONTENTS = [
    {
        "tensorflow_core/contrib/crf/__init__.py": "from .python.crf import *",
        "tensorflow_core/contrib/crf/python/__init__.py": "",
        "tensorflow_core/contrib/crf/python/crf.py": "import tensorflow as tf\nanswer = tf.VERSION",
        "tensorflow_core/contrib/crf/_kernels.so": "",
        "tensorflow_core/contrib/learn/python/learn/datasets/data/iris.csv": "",
        "tensorflow_core/python/ops/array_ops.py": "",
        "tensorflow_core/python/ops/gen_array_ops.py": "",
        "tensorflow_core/tools/compatibility/renames.py": "",
    },
    {"tensorflow_estimator/contrib/__init__.py": ""},
]
UNPACKED = [*["__init__.py"] * 3, "array_ops.py", "crf.py", "files.txt", "iris.csv"]


def write_wheel(path, members):
    """Writes a wheel that pip accepts, and returns its SHA-256."""
    package, version = path.name.split("-")[:2]
    with zipfile.ZipFile(path, "w") as archive:
        about = f"{package}-{version}.dist-info"
        archive.writestr(
            f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"
        )
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{about}/RECORD", "")
        for member in members.items():
            archive.writestr(*member)
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def house(tmp_path, monkeypatch):
    """A folder with both wheels, which is also all that pip can see."""
    (folder := tmp_path / "wheel house").mkdir()
    hashes = {}
    for name, members in zip(wheels.WHEELS, CONTENTS, strict=True):
        hashes[name] = write_wheel(folder / name, members)
    monkeypatch.setattr(choice, "usual_bundles", list)
    monkeypatch.setattr(install_contrib, "_pinned_bundles", list)
    monkeypatch.setattr(wheels, "WHEELS", hashes)
    monkeypatch.setenv("ESTIMATOR_KIT_CONTRIB", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", folder.as_uri())
    return folder


def unpacked():
    paths = wheels.folder().parent.rglob("*")
    return sorted(path.name for path in paths if path.is_file())


def test_the_error_gives_the_command_and_the_same_process_then_finds_the_name(house, tmp_path):
    assert install_contrib.main([]) == 0
    assert unpacked() == UNPACKED
    code = """
import os, sys, estimator_kit
estimator_kit.install(tf1=True)
import tensorflow as tf
from tensorflow.contrib.crf import *
try:
    tf.contrib.crf.answer
except AttributeError as error:
    print(error)
os.environ["ESTIMATOR_KIT_CONTRIB"] = sys.argv[1]
print(tf.contrib.crf.answer)
"""
    done = forking.python("-c", code, tmp_path / "cache", ESTIMATOR_KIT_CONTRIB=str(house))
    assert done.stdout.endswith("Run: estimator-kit install-contrib\n1.15.5\n"), done.stderr
    assert "`import *` found nothing. tf.contrib.crf comes from TensorFlow 1.15" in done.stderr


@pytest.mark.parametrize("way", ["folder", "one wheel", "renamed wheels"])
def test_from_files(house, monkeypatch, way):
    monkeypatch.setattr(unpacking.termination, "run_child", None)
    paths = sorted(house.iterdir())
    if way == "renamed wheels":
        paths = [path.rename(house / f"{index}.zip") for index, path in enumerate(paths)]
    given = {"folder": [house], "one wheel": paths[:1]}.get(way, paths)
    assert install_contrib.main([f"--from={each}" for each in given]) == 0
    assert "crf.py" in unpacked()


def test_one_flag_takes_both_wheels(house):
    assert install_contrib.main(["--from", *map(str, house.iterdir())]) == 0
    assert "crf.py" in unpacked()


def contents():
    return {path: path.read_bytes() for path in wheels.folder().rglob("*") if path.is_file()}


@pytest.mark.parametrize("damage", ["missing", "emptied", "one letter", "added", "emptied list"])
def test_a_second_run_changes_nothing_unless_it_finds_damage(house, capsys, damage):
    for _ in range(2):
        assert install_contrib.main(["--from", str(house)]) == 0
    assert "is already in" in capsys.readouterr().out
    whole, path = contents(), next(wheels.folder().rglob("crf.py"))
    if damage == "missing":
        path.unlink()
    elif damage == "one letter":
        path.write_text(path.read_text().replace("answer", "anzwer"))
    elif damage == "added":
        path.with_name("stray.py").touch()
    else:
        path.write_text("")
    if damage == "emptied list":
        (wheels.folder() / "files.txt").write_text("")
    assert install_contrib.main(["--from", str(house)]) == 0
    assert contents() == whole


def test_a_folder_of_an_earlier_release_serves_contrib_and_is_completed(house):
    name = "tensorflow.python.ops.array_ops"
    assert install_contrib.main(["--from", str(house)]) == 0
    shutil.rmtree(wheels.folder() / "tensorflow/python")
    listed = wheels.folder() / "files.txt"
    lines = listed.read_text().splitlines(keepends=True)
    (data,) = wheels.folder().rglob("iris.csv")
    data.unlink()
    listed.write_text("".join(x for x in lines if "array_ops" not in x and "iris" not in x))
    assert wheels.is_installed()
    assert loader.path_of("tensorflow.contrib.crf")
    assert loader.path_of(name) is None
    assert loader.needs_download(name).endswith("Run this again: estimator-kit install-contrib")

    assert install_contrib.main(["--from", str(house)]) == 0
    assert loader.path_of(name)
    assert loader.OriginalsFinder().find_spec(name) is None


@pytest.fixture
def keras_files(house, monkeypatch):
    """Adds a wheel of Keras 2.2.4, the source of 2.0.4, and the two companions."""
    for package, release in choice.of_one("keras", "2.2.4").releases.items():
        members = {f"{package}/__init__.py": release, "docs/autogen.py": ""}
        digest = write_wheel(house / f"{package.title()}-{release}-py3-none-any.whl", members)
        monkeypatch.setitem(published.RELEASES[package], release, digest)
    (source := house.parent / "Keras-2.0.4/keras").mkdir(parents=True)
    (source / "__init__.py").write_text("2.0.4")
    archive = shutil.make_archive(house / "Keras-2.0.4", "gztar", house.parent, "Keras-2.0.4")
    digest = hashlib.sha256(pathlib.Path(archive).read_bytes()).hexdigest()
    monkeypatch.setitem(published.RELEASES["keras"], "2.0.4", digest)


def unpacked_keras():
    paths = wheels.folder().parent.glob("keras*/*/*.py")
    return sorted(f"{path.parent.name} {path.read_text()}" for path in paths)


def test_a_release_of_keras_is_downloaded_with_its_companions(house, keras_files):
    unpacking.install(wheels.tensorflow(), unpacking.checked([house], [wheels.tensorflow()]))
    assert install_contrib.main(["--also", "Keras==2.2.4"]) == 0
    assert unpacked_keras() == [
        "keras 2.2.4", "keras_applications 1.0.8", "keras_preprocessing 1.1.2"
    ]  # fmt: skip


def test_from_takes_each_keras_that_is_there_and_names_the_rest(
    house, keras_files, monkeypatch, capsys
):
    monkeypatch.setattr(choice, "usual_bundles", lambda: [published.bundle("keras", "2.3.1")])
    assert install_contrib.main(["--from", str(house)]) == 0
    assert unpacked_keras()[:2] == ["keras 2.0.4", "keras 2.2.4"]
    assert "Left out keras 2.3.1, which this gets: pip download" in capsys.readouterr().out

    assert install_contrib.main(["--from", str(house), "--also", "2.3.1"]) != 0
    assert "--from has no keras-2.3.1" in capsys.readouterr().err
    (house / "Keras-2.0.4.tar.gz").write_text("damaged")
    assert install_contrib.main(["--from", str(house)]) != 0
    assert "Keras-2.0.4.tar.gz is damaged" in capsys.readouterr().err


@pytest.fixture
def without_pip(house, tmp_path, monkeypatch):
    """Hides this Python's pip, every program on the PATH, and the user's index settings."""
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda x: None if x == "pip" else find_spec(x))
    monkeypatch.setenv("PATH", str(tmp_path / "nowhere"))
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    for wheel in house.iterdir():
        page = tmp_path / "index" / wheel.name.split("-")[0].replace("_", "-") / "index.html"
        page.parent.mkdir(parents=True)
        page.write_text(f'<a href="{wheel.as_uri()}">{wheel.name}</a>')
    return (tmp_path / "index").as_uri()


@pytest.mark.parametrize("variable", ["PIP_INDEX_URL", "UV_DEFAULT_INDEX"])
def test_without_pip_and_uv_pythons_own_pip_asks_the_users_index(
    without_pip, monkeypatch, variable
):
    if not list(pathlib.Path(os.__file__).parent.glob("ensurepip/_bundled/pip-*")):
        pytest.skip("This Python comes without pip.")
    monkeypatch.setenv(variable, without_pip)
    assert install_contrib.main([]) == 0
    assert unpacked() == UNPACKED


@pytest.mark.skipif(not UV, reason="uv is not installed.")
@pytest.mark.parametrize("is_genuine", [True, False])
def test_without_pip_uv_heeds_its_settings_and_checks_the_wheels(
    without_pip, house, tmp_path, monkeypatch, is_genuine
):
    (tmp_path / "uv.toml").write_text(f'[[index]]\nurl = "{without_pip}"\ndefault = true\n')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV", UV)
    if is_genuine:
        assert install_contrib.main([]) == 0
        assert unpacked() == UNPACKED
    else:
        with zipfile.ZipFile(max(house.iterdir()), "a") as archive:
            archive.writestr("more.py", "")
        assert install_contrib.main([]) != 0
        assert not unpacked()


def test_an_interruption_while_it_cleans_up_leaves_no_files(house, monkeypatch):
    def interrupted(*args, **kwargs):
        signal.raise_signal(signal.SIGINT)
        rmtree(*args, **kwargs)

    rmtree, bundle = shutil.rmtree, wheels.tensorflow()
    monkeypatch.setattr(shutil, "rmtree", interrupted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        unpacking.install(bundle, unpacking.checked([str(house)], [bundle]))
    signal.signal(signal.SIGINT, usual)
    assert list(wheels.folder().parent.iterdir()) == [wheels.folder()]
    assert bundle.is_whole()


def test_sigterm_during_the_download_leaves_no_child_and_no_files(tmp_path):
    cache, temporary = tmp_path / "cache", tmp_path / "temporary"
    temporary.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as index:
        index.settimeout(120)
        environment = {name: x for name, x in os.environ.items() if not name.startswith("PIP_")}
        environment |= {
            "ESTIMATOR_KIT_CONTRIB": str(cache),
            "TMPDIR": str(temporary),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": f"http://127.0.0.1:{index.getsockname()[1]}",
            "PIP_DEFAULT_TIMEOUT": "100",
        }
        command = [sys.executable, "-m", "estimator_kit.install_contrib"]
        with subprocess.Popen(command, env=environment) as process, index.accept()[0] as request:
            process.terminate()
            assert process.wait(60) == -signal.SIGTERM
            request.settimeout(30)
            with contextlib.suppress(ConnectionResetError):
                while request.recv(4096):  # It ends only when pip does.
                    pass
    assert not [*cache.iterdir(), *temporary.iterdir()]


@pytest.mark.parametrize(
    ("fault", "flags", "message"),
    [
        ("damaged", ["--from=."], "is damaged or another file: its SHA-256 is"),
        ("damaged", [], "is damaged or another file"),
        ("missing", ["--from=."], "--from has no tensorflow_estimator-1.15.1"),
        ("missing", [], "pip could not get the wheels"),
        ("", ["--from=nowhere.whl"], "Cannot read nowhere.whl"),
        ("unwritable", ["--from=."], "name another folder in ESTIMATOR_KIT_CONTRIB"),
    ],
)
def test_a_failure_is_explained_and_leaves_nothing(
    house, monkeypatch, capsys, fault, flags, message
):
    monkeypatch.chdir(house)
    wheel = max(house.iterdir())
    if fault == "damaged":
        with zipfile.ZipFile(wheel, "a") as archive:
            archive.writestr("more.py", "")
    elif fault == "missing":
        wheel.unlink()
    elif fault == "unwritable":
        monkeypatch.setenv("ESTIMATOR_KIT_CONTRIB", str(wheel / "below a file"))
    assert install_contrib.main(flags) != 0
    assert message in capsys.readouterr().err
    assert not list(house.parent.glob("cache/*"))
