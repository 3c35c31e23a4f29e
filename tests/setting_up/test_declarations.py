"""Reading requirements as projects really write them."""

import pytest

from estimator_kit.contract.errors import UsageError
from estimator_kit.setting_up.declarations import search
from tests.setting_up.support import write


def required(folder, files):
    return [str(each.requirement) for each in search.read(write(folder, files)).required]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, end):
    text = end.join(["six==1.16.0  # für Python 2", "", "nltk"])
    assert required(tmp_path, {"requirements.txt": text.encode(encoding)}) == [
        "six==1.16.0",
        "nltk",
    ]


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("tensorflow >= 1.11.0   # CPU Version", "tensorflow>=1.11.0"),
        ("nltk==3.4 \\\n  --hash=sha256:00 \\\n  --hash=sha256:11", "nltk==3.4"),
        ("nltk=3.4", "nltk==3.4.*"),
        ("nltk 3.4.5", "nltk==3.4.5"),
        ("nltk>=3.4.*", "nltk>=3.4"),
        ("pip install nltk", "nltk"),
        ("scipy=1.2.1=py36h7c811a0_0", "scipy==1.2.1"),
        ("rare=1.2.1=pypi_0", "rare==1.2.1"),
        ("rare   1.2.1   pypi_0    pypi", "rare==1.2.1"),
        ("rare   1.2.1   <pip>", "rare==1.2.1"),
        ("scipy   1.2.1   py36h7c811a0_0   conda-forge", "scipy==1.2.1"),
        ("nltk; python_version >= '3'", "nltk"),
        ("nltk @ file:///tmp/build/80754af9/nltk_1592496090529/work", "nltk"),
        (
            "-e git+https://h.test/a/b.git@v1#egg=c-0.1",
            "c @ git+https://h.test/a/b.git@v1#egg=c-0.1",
        ),
        ("git+https://h.test/a/tf_metrics.git", "tf_metrics @ git+https://h.test/a/tf_metrics.git"),
        ("https://h.test/a/b/archive/v1.zip", "b @ https://h.test/a/b/archive/v1.zip"),
        (
            "https://h.test/b_c-1.0-py3-none-any.whl",
            "b_c @ https://h.test/b_c-1.0-py3-none-any.whl",
        ),
        ("nltk; python_version < '3'", None),
        ("python==3.6", None),
        ("--no-binary :all:", None),
        ("-i https://pypi.org/simple", None),
    ],
)
def test_one_line(tmp_path, line, meant):
    found = search.read(write(tmp_path, {"requirements.txt": line}))
    texts = [str(each.requirement).replace(" @ ", "@ ") for each in found.required]
    assert texts == ([meant.replace(" @ ", "@ ")] if meant else [])
    assert (found.left_out, found.own_index) == ([], "")


@pytest.mark.parametrize(
    "line", ["You need a GPU!", "-r gone.txt", "./gone", "openssl=1.1.1b=h7b6447c_1"]
)
def test_a_line_that_cannot_be_used_is_listed_with_its_place(tmp_path, line):
    found = search.read(write(tmp_path, {"requirements.txt": f"six\n{line}"}))
    assert [each.name for each in found.required] == ["six"]
    assert [each[:2] for each in found.left_out] == [(line, "requirements.txt:2")]


def test_a_library_in_the_output_of_conda_list_is_not_asked_of_the_index(tmp_path):
    files = {"requirements.txt": "tk     8.6.10     hb0a8c7a_0\nlibcxx     10.0.0     1"}
    assert required(tmp_path, files) == []


def test_includes_constraints_and_linked_folders(tmp_path):
    files = {
        "requirements.txt": "-r more/base.txt\n-c more/limits.txt\n-e .\n-e ./library\nsix",
        "more/base.txt": "-r ../requirements.txt\nnltk",
        "more/limits.txt": "nltk<3.5\nunused==1",
        "library/setup.py": "setup(name='My_Library', version='1.2', install_requires=['dill'])",
        "requirements-dev.txt": "pytest",
    }
    found = search.read(write(tmp_path, files))
    assert [each.name for each in found.required] == ["nltk", "six", "dill"]
    assert [each.name for each in found.constraints] == ["nltk", "unused"]
    assert found.own_packages == {"my-library": "1.2"}
    assert tmp_path / "library" in found.roots


SETUP_PY = """
import setuptools
open("ran", "w").close()
print "An old script"
BASE = ["absl-py", ("gin-" "config>=0.1")]
BASE += ["nltk"]
if sys.version_info >= (3,):
    BASE.append("dill")
def limit(default, nightly=None):
    if os.environ.get("NIGHTLY"):
        return nightly
    return default
def packages():
    return [*BASE, "tfx-bsl" + limit(default=">=1.2", nightly=">=9"), "t5==%s" % version()]
EXTRAS = {"test": ["pytest"], ":python_version < '3'": ["futures"]}
EXTRAS["gcp"] = ["oauth2client"]
settings = dict(name="old", install_requires=packages() + [f"{unknown()}-gpu"])
if __name__ == "__main__":
    setuptools.setup(extras_require=EXTRAS, **settings)
"""


def test_setup_py_is_understood_and_not_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = search.read(write(tmp_path, {"setup.py": SETUP_PY}))
    assert [str(each.requirement) for each in found.required] == [
        "absl-py", "gin-config>=0.1", "nltk", "dill", "tfx-bsl>=1.2", "t5",
    ]  # fmt: skip
    assert {name: x[0].name for name, x in found.extras.items()} == {
        "test": "pytest",
        "gcp": "oauth2client",
    }
    assert [each.reason for each in found.left_out] == ["only running the script would tell it"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "files",
    [
        {
            "setup.py": "setup(install_requires=open('deps/reqs.txt').read().splitlines())",
            "deps/reqs.txt": "nltk>=0.3.1,<0.4",
        },
        {"setup.cfg": "[options]\ninstall_requires =\n  nltk>=0.3.1,<0.4"},
        {"pyproject.toml": "[project]\nname = 'a'\ndependencies = ['nltk>=0.3.1,<0.4']"},
        {"pyproject.toml": "[tool.poetry.dependencies]\npython = '^3.6'\nnltk = '^0.3.1'"},
        {"Pipfile": "[packages]\nnltk = {version = '>=0.3.1,<0.4'}\n[dev-packages]\npytest = '*'"},
        {"environment.yml": "dependencies:\n- python=3.6\n- cudnn=7\n- forge::nltk>=0.3.1,<0.4"},
        {"environment.yml": "dependencies:\n- pip\n- pip:\n  - nltk>=0.3.1,<0.4"},
        {"trainer/requirements.txt": "nltk>=0.3.1,<0.4", "docs/requirements.txt": "sphinx"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_each_kind_of_file(tmp_path, files):
    assert required(tmp_path, files) == ["nltk<0.4,>=0.3.1"]


def test_a_folder_of_a_repository_gets_the_requirements_above_it(tmp_path):
    write(tmp_path, {"requirements.txt": "nltk", "a/b/train.py": ""})
    assert not search.read(tmp_path / "a/b").required
    (tmp_path / ".git").mkdir()
    assert [each.place for each in search.read(tmp_path / "a/b").required] == [
        "../../requirements.txt:1"
    ]


def test_a_damaged_file_is_listed_and_the_others_are_read(tmp_path):
    files = {"pyproject.toml": "[project", "setup.py": "setup(((", "requirements.txt": "nltk"}
    found = search.read(write(tmp_path, files))
    assert [each.name for each in found.required] == ["nltk"]
    assert [each.place for each in found.left_out] == ["pyproject.toml", "setup.py"]


def test_named_files_take_the_place_of_the_usual_ones(tmp_path):
    write(tmp_path, {"requirements.txt": "nltk", "gpu.txt": "dill"})
    assert [each.name for each in search.read(tmp_path, [tmp_path / "gpu.txt"]).required] == [
        "dill"
    ]
    with pytest.raises(UsageError, match="not a file"):
        search.read(tmp_path, [tmp_path / "gone.txt"])
