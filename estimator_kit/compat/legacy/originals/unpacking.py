"""Gets a bundle's archives, checks them, and unpacks what we need. Imports no TensorFlow."""

import hashlib
import importlib.util
import os
import pathlib
import re
import shutil
import sys
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence

from estimator_kit.compat.legacy.originals import wheels
from estimator_kit.compat.legacy.originals.wheels import Bundle
from estimator_kit.contract.errors import Unavailable, UsageError, WriteFailed
from estimator_kit.process import termination

Archives = Mapping[str, pathlib.Path]
"""Files that have passed the check, by their SHA-256."""

_UV_ARGUMENTS = "pip install --no-deps --require-hashes"
_UV_FOR_TENSORFLOW = (
    "--only-binary=:all: --python-version=3.7 --python-platform=x86_64-manylinux2014"
)
_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")


def install(bundle: Bundle, archives: Archives | None = None) -> None:
    """Unpacks a bundle from these archives, or else downloads it.

    Its folder appears whole or not at all.
    """
    target = bundle.folder
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with termination.temporary_folder(".unpacking-", target.parent) as work:
            files = _downloaded(bundle, work) if archives is None else _read(bundle, archives)
            _write_wanted(bundle, files, work / "new")
            if target.exists() and not bundle.is_whole():
                target.rename(work / "old")
            try:
                (work / "new").rename(target)
            except OSError:
                if not bundle.is_whole():  # Otherwise another process was faster.
                    raise
    except Unavailable:  # It is an OSError too.
        raise
    except OSError as error:
        raise WriteFailed(
            f"Cannot write {target}: {error}. Make room there, or name another folder in "
            "ESTIMATOR_KIT_CONTRIB."
        ) from None


def checked(given: Iterable[str], bundles: Sequence[Bundle]) -> Archives:
    """Returns those of the bundles' archives that are given, or lie in or beside what is given.

    Raises:
        UsageError: one of them has the wrong SHA-256.
    """
    paths = [pathlib.Path(each).expanduser() for each in given]
    named = [path for path in paths if not path.is_dir()]
    folders = [path if path.is_dir() else path.parent for path in paths]
    nearby = [
        path
        for folder in folders
        for path in sorted([*folder.glob("*.whl"), *folder.glob("*.tar.gz")])
        if _meant_for(path, bundles)
    ]
    known = {digest for bundle in bundles for digest in bundle.digests.values()}
    found: dict[str, pathlib.Path] = {}
    for path in dict.fromkeys([*named, *nearby]):
        try:
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        if digest not in known:
            problem = f"{path} is damaged or another file: its SHA-256 is {digest}"
            raise UsageError(_how_to_get(_meant_for(path, bundles) or bundles[0], problem))
        found[digest] = path
    return found


def _meant_for(path: pathlib.Path, bundles: Sequence[Bundle]) -> Bundle | None:
    """Returns the bundle that has an archive of this name, if any."""
    if path.name in wheels.WHEELS:
        return wheels.tensorflow()
    # Another platform's TensorFlow may lie in the same folder, and is none of ours.
    start = re.sub(r"-[\w.]+-none-any\.whl$|\.tar\.gz$", "", path.name.lower())
    is_source = path.suffix == ".gz"
    return next((x for x in bundles if start in x.digests and x.is_source == is_source), None)


def _how_to_get(bundle: Bundle, problem: str) -> str:
    needed = " and ".join(bundle.digests)
    return f"{problem}. This gets {needed}:\n  pip {bundle.pip_arguments}"


def _without_download(bundle: Bundle) -> str:
    return (
        f"Where pip can, run\n  pip {bundle.pip_arguments}\n"
        f"and give their folder here, as in: {wheels.COMMAND} --from FOLDER"
    )


def _downloaded(bundle: Bundle, work: pathlib.Path) -> Iterator[tuple[str, bytes]]:
    """Returns the bundle's Python files, got by the installer that the user has set up."""
    uv = shutil.which(os.environ.get("UV", "uv"))  # `uv run` sets that variable.
    if importlib.util.find_spec("pip"):
        return _downloaded_by_pip([sys.executable, "-m", "pip"], bundle, work)
    if uv:
        return _downloaded_by_uv(uv, bundle, work)
    return _downloaded_by_pip(_pip_from_elsewhere(bundle), bundle, work)


def _pip_from_elsewhere(bundle: Bundle) -> list[str]:
    """Returns the command of the pip that comes with Python, or else of one on the PATH."""
    if ensurepip := importlib.util.find_spec("ensurepip"):
        bundled = list(pathlib.Path(str(ensurepip.origin)).parent.glob("_bundled/pip-*.whl"))
        if bundled:
            return [sys.executable, str(bundled[0] / "pip")]
    if pip := shutil.which("pip3") or shutil.which("pip"):
        return [pip]
    raise UsageError(
        f"There is neither pip nor uv to get the wheels with. {_without_download(bundle)}"
    )


def _downloaded_by_pip(
    pip: list[str], bundle: Bundle, work: pathlib.Path
) -> Iterator[tuple[str, bytes]]:
    arguments = bundle.pip_arguments.split()
    if bundle.is_source:  # pip runs its setup.py, so pip itself must check it first.
        arguments = ["download", "--no-deps", f"--requirement={_with_hashes(bundle, work)}"]
    _run_installer("pip", [*pip, *arguments, f"--dest={work / 'wheels'}"], bundle, work)
    return _read(bundle, checked([str(work / "wheels")], [bundle]))


def _downloaded_by_uv(uv: str, bundle: Bundle, work: pathlib.Path) -> Iterator[tuple[str, bytes]]:
    """Has uv check the archives' SHA-256 and unpack them, as it hands out no wheel itself."""
    contents = work / "contents"
    arguments = [
        *_UV_ARGUMENTS.split(),
        f"--python={sys.executable}",
        f"--requirement={_with_hashes(bundle, work)}",
        f"--target={contents}",
        f"--cache-dir={work / 'cache'}",
    ]
    if bundle == wheels.tensorflow():
        arguments += _UV_FOR_TENSORFLOW.split()
    _run_installer("uv", [uv, *arguments], bundle, work)
    files = [path for path in contents.rglob("*") if path.suffix in wheels.SUFFIXES]
    return ((path.relative_to(contents).as_posix(), path.read_bytes()) for path in files)


def _with_hashes(bundle: Bundle, work: pathlib.Path) -> pathlib.Path:
    """Writes a requirements file that admits the bundle's archives and no others."""
    path = work / "requirements.txt"
    with open(path, "w") as requirements:
        for name, digest in bundle.digests.items():
            print(f"{name.replace('-', '==')} --hash=sha256:{digest}", file=requirements)
    return path


def _run_installer(name: str, command: list[str], bundle: Bundle, work: pathlib.Path) -> None:
    environment = os.environ | {"TMPDIR": str(work)}  # One that is killed cannot clean up.
    if not importlib.util.find_spec("pip"):
        # Which installer is found is then not the user's choice, so either gets the other's index.
        indexes = [environment[each] for each in _INDEX_VARIABLES if environment.get(each)]
        if indexes:
            environment.setdefault("PIP_INDEX_URL", indexes[0])
            environment["UV_DEFAULT_INDEX"] = indexes[0]
    if termination.run_child(command, stdout=sys.__stderr__, env=environment).returncode:
        raise Unavailable(
            f"{name} could not get the wheels, for the reason above. {_without_download(bundle)}"
        )


def _read(bundle: Bundle, archives: Archives) -> Iterator[tuple[str, bytes]]:
    """Yields the path and the content of each Python file in the bundle's archives."""
    for name, digest in bundle.digests.items():
        if digest not in archives:
            raise UsageError(_how_to_get(bundle, f"--from has no {name}"))
    for digest in bundle.digests.values():
        if bundle.is_source:
            with tarfile.open(archives[digest]) as source:
                for member in source:
                    if member.name.endswith(".py") and (file := source.extractfile(member)):
                        yield member.name.partition("/")[2], file.read()
        else:
            with zipfile.ZipFile(archives[digest]) as wheel:
                names = [name for name in wheel.namelist() if name.endswith(wheels.SUFFIXES)]
                yield from ((name, wheel.read(name)) for name in names)


def _write_wanted(
    bundle: Bundle, files: Iterable[tuple[str, bytes]], destination: pathlib.Path
) -> None:
    """Writes the files that we use to their final paths, and lists their checksums."""
    for path, content in files:
        name = path.replace("tensorflow_core/", "tensorflow/", 1)
        if re.fullmatch(bundle.wanted, name):
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            (destination / name).write_bytes(content)
    (destination / wheels.LIST).write_bytes(wheels.checksums(destination))
