import sys

import pytest

from estimator_kit.compat import versions


@pytest.mark.parametrize(
    ("installed", "fix"),
    [
        ({"tensorflow": "2.14.1"}, "'tensorflow==2.22.*' 'tf-keras==2.22.*'"),
        ({"tensorflow": "2.23.0rc1"}, "'tensorflow==2.22.*' 'tf-keras==2.22.*'"),
        ({"tensorflow-cpu": "2.19.1", "tf-keras": "2.22.0"}, "--no-deps 'tf-keras==2.19.*'"),
        (
            {"tensorflow": "2.22.0", "tensorflow-cpu": "2.17.1", "tf-keras": "2.22.0"},
            "--no-deps 'tf-keras==2.17.*'",
        ),
        ({"tensorflow": "2.22.0"}, "--no-deps 'tf-keras==2.22.*'"),
        (
            {"tensorflow": "2.20.0", "tf-keras": "2.20.1"},
            "--no-deps 'tensorflow-estimator==2.15.*'",
        ),
    ],
)
def test_wrong_versions_get_the_command_that_fixes_them(tmp_path, monkeypatch, installed, fix):
    for name, version in installed.items():
        folder = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (tmp_path / "pip.py").touch()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", [str(tmp_path)])
        patch.delitem(sys.modules, "tensorflow")
        with pytest.raises(ImportError) as caught:
            versions.check()
    assert str(caught.value).endswith(f"-m pip install {fix}")
    is_overlaid = {"tensorflow", "tensorflow-cpu"} <= installed.keys()
    assert ("tensorflow 2.22.0 and tensorflow-cpu 2.17.1 are" in str(caught.value)) == is_overlaid
