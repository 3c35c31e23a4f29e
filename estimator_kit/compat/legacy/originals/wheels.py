"""Says which published files we unpack, where they go, and whether they are there.

It imports no TensorFlow.
"""

import hashlib
import os
import pathlib
from collections.abc import Mapping
from typing import NamedTuple

import platformdirs

COMMAND = "estimator-kit install-contrib"
# Any platform's wheel has the same Python, so all platforms get these. The values are SHA-256.
WHEELS = {
    "tensorflow-1.15.5-cp37-cp37m-manylinux2010_x86_64.whl": (
        "29831dda98d668067de75403b2fca0d06a2f026ef6f217fa2ca873c20b4ee4d3"
    ),
    "tensorflow_estimator-1.15.1-py2.py3-none-any.whl": (
        "8853bfb7c3c96fbdc80b3d66c37a10af6ccbcd235dc87474764270c02a0f86b9"
    ),
}
PIP_ARGUMENTS = (
    "download --no-deps --only-binary=:all: --python-version=3.7 --implementation=cp --abi=cp37m "
    "--platform=manylinux2010_x86_64 tensorflow==1.15.5 tensorflow-estimator==1.15.1"
)
# What can be imported. The rest of `python` is unpacked only to load single functions from.
PACKAGES = ("tensorflow.contrib", "tensorflow.examples", "tensorflow_estimator.contrib")
MODULES = tuple(
    f"tensorflow.python.{name}"
    for name in (
        "data.experimental.ops.threadpool",
        "distribute.all_reduce",
        "eager.execution_callbacks",
        "ops.distributions.transformed_distribution",
        "platform.parameterized",
        "profiler.profile_context",
        "training.tensorboard_logging",
    )
)
SUFFIXES = (".py", ".csv")
"""The kinds of file that are unpacked. The data is that of `tf.contrib.learn.datasets`."""
LIST = "files.txt"
"""Is in each unpacked folder, and has the checksums of its files."""

_WANTED = (
    rf"({'|'.join(PACKAGES)})/.*\.(py|csv)|tensorflow(_estimator)?/python/(.*/)?(?!gen_)\w+\.py"
)
# Earlier releases unpacked no data, and the first of them only contrib.
_ADDED_LATER = "tensorflow/contrib/learn/python/learn/datasets/data/iris.csv"


class Bundle(NamedTuple):
    """Published archives whose Python is unpacked into one folder."""

    title: str
    folder_name: str
    digests: Mapping[str, str]
    """The SHA-256 of each archive, by how its name begins, as in `keras-2.2.4`."""
    wanted: str
    """A pattern for the paths to keep."""
    pip_arguments: str
    required_file: str = ""
    """A folder that lacks this one is not whole."""

    @property
    def folder(self) -> pathlib.Path:
        """Where the files are unpacked."""
        home = os.environ.get("ESTIMATOR_KIT_CONTRIB")
        home = home or platformdirs.user_cache_dir("estimator-kit")
        return pathlib.Path(home).expanduser().absolute() / self.folder_name

    @property
    def is_source(self) -> bool:
        """Whether it was published only as source, and has no wheel."""
        return "--only-binary" not in self.pip_arguments

    def is_installed(self) -> bool:
        """Returns whether the files were unpacked, without looking at them."""
        return os.path.isfile(self.folder / LIST)

    def is_whole(self) -> bool:
        """Returns whether the folder has all that this release unpacks, and no file has changed."""
        try:
            listed = (self.folder / LIST).read_bytes()
            is_complete = bool(listed) and self.required_file.encode() in listed
            return is_complete and listed == checksums(self.folder)
        except OSError:
            return False


def tensorflow() -> Bundle:
    """Returns the bundle of TensorFlow 1.15 and its Estimator."""
    digests = {"-".join(name.split("-")[:2]): digest for name, digest in WHEELS.items()}
    return Bundle(
        "tf.contrib", "tensorflow-1.15.5-1", digests, _WANTED, PIP_ARGUMENTS, _ADDED_LATER
    )


def folder() -> pathlib.Path:
    """Returns where TensorFlow 1.15's files are unpacked."""
    return tensorflow().folder


def is_installed() -> bool:
    """Returns whether TensorFlow 1.15's files were unpacked, without looking at them."""
    return tensorflow().is_installed()


def checksums(root: pathlib.Path) -> bytes:
    """Returns a line for each file of Python or data, with its SHA-256 and its name."""
    lines = (
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(root).as_posix()}\n"
        for path in sorted(root.rglob("*"))
        if path.suffix in SUFFIXES
    )
    return os.fsencode("".join(lines))
