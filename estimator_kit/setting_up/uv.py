"""Runs uv, the installer, and reads its answers."""

import os
import pathlib
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from estimator_kit.contract.errors import Unavailable, UsageError
from estimator_kit.process import termination
from estimator_kit.setting_up.toml import read_toml

# These would lead a child process to another environment, or change what it installs.
_NOT_PASSED_ON = (
    "CONDA_PREFIX", "ESTIMATOR_KIT", "PYTHONHOME", "PYTHONPATH", "UV_CONSTRAINT", "UV_OVERRIDE",
    "UV_PYTHON", "UV_REQUIRE_HASHES", "UV_SYSTEM_PYTHON", "UV_VENV_CLEAR", "VIRTUAL_ENV",
)  # fmt: skip
_PIPS_SETTINGS = {"PIP_INDEX_URL": "UV_INDEX_URL", "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL"}
_PATH_SETTINGS = {"ESTIMATOR_KIT_CONTRIB", "UV_CACHE_DIR", "UV_CONFIG_FILE", "UV_FIND_LINKS"}
# Many an old `setup.py` imports `pkg_resources`.
_TO_BUILD_WITH = "setuptools<81"
_NO_SOLUTION = 1


class Package(NamedTuple):
    """One release that uv has chosen."""

    name: str
    version: str
    url: str
    """Where it comes from, or "" for the index."""
    wheels: tuple[str, ...]
    """Its wheels for this Python and system. Without one, it must be built."""

    @property
    def line(self) -> str:
        """The requirement that admits only this release."""
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"

    @property
    def is_compiled(self) -> bool:
        """Whether it has wheels, and all are for certain systems."""
        return bool(self.wheels) and not any(x.endswith("-none-any.whl") for x in self.wheels)


class Refused(Exception):
    """uv cannot do what it was asked. The message is its own."""

    @property
    def unbuilt(self) -> str | None:
        """The package whose source could not be built, if that was the cause."""
        match = re.search(r"Failed to (?:download and )?build\s+`([\w.-]+)==", str(self))
        return match[1] if match else None

    @property
    def gist(self) -> str:
        """The message on one line, cut to a length that a plan can show."""
        # Some releases of uv draw the causes as a tree.
        text = re.sub("[^ -~]", " ", str(self).partition("hint:")[0])
        text = " ".join(text.split())
        text = re.sub(
            r"^.*?No solution found when resolving dependencies:? (\S+ )?(?=Bec)", "", text
        )
        text = text.removeprefix("error: ").partition(", we can conclude")[0]
        return text if len(text) <= 240 else f"{text[:240]} ..."


class Uv:
    """uv for this Python, with the user's indexes and cache. Its files go into `work`."""

    def __init__(self, work: pathlib.Path, wheel_folders: Iterable[pathlib.Path] = ()) -> None:
        self.work = work
        self.program = _find_program()
        linked = [*map(str, wheel_folders), *os.environ.get("PIP_FIND_LINKS", "").split()]
        places = [_absolute(each) for each in linked if "://" in each or os.path.exists(each)]
        self._sources = [f"--find-links={each}" for each in places]
        if os.environ.get("PIP_NO_INDEX", "").lower() in ("1", "true", "yes", "on"):
            self._sources.append("--no-index")
        self._sources.append(f"--build-constraints={self._write('build', [_TO_BUILD_WITH])}")

    def resolve(
        self,
        requirements: Iterable[str],
        *flags: str,
        overrides: Iterable[str] = (),
        constraints: Iterable[str] = (),
        is_trial: bool = False,
    ) -> dict[str, Package]:
        """Returns a release of each package that the requirements lead to, or raises Refused.

        A trial starts from the answer to the trial before, and makes do with uv's cache if it can.
        That is many times quicker, but may not give the newest releases.
        """
        result = self.work / ("pylock.trial.toml" if is_trial else "pylock.toml")
        if not is_trial:
            result.unlink(missing_ok=True)
        arguments = [
            "compile",
            self._write("requirements", requirements),
            f"--overrides={self._write('overrides', overrides)}",
            f"--constraints={self._write('constraints', constraints)}",
            f"--output-file={result}",
            f"--python={sys.executable}",
            *flags,
        ]
        if not (result.exists() and self._is_answered_from_cache(arguments)):
            self._pip(*arguments)
        return {each["name"]: _package(each) for each in read_toml(result).get("packages", [])}

    def _is_answered_from_cache(self, arguments: Sequence[str]) -> bool:
        """Runs uv without the network. Raises Refused only for a conflict that the cache proves."""
        try:
            self._pip(*arguments, "--offline")
        except Unavailable:
            return False
        except Refused as error:
            if "No solution" in str(error) and not re.search("network|cache|download", str(error)):
                raise
            return False
        return True

    def can_build(self, line: str) -> bool:
        """Returns whether a release installs from its source. uv keeps what it has built."""
        target = self.work / "built"
        try:
            self._pip(
                "install", "--no-deps", f"--python={sys.executable}", f"--target={target}", line
            )
        except Refused:
            return False
        finally:
            shutil.rmtree(target, ignore_errors=True)
        return True

    def create(self, folder: pathlib.Path) -> None:
        """Makes a virtual environment of this Python in a folder that exists."""
        self._run("venv", "--allow-existing", f"--python={sys.executable}", str(folder))

    def sync(self, python: pathlib.Path, lines: Iterable[str], renewed: Sequence[str]) -> None:
        """Leaves just these releases in an environment. The `renewed` ones are installed again."""
        again = [f"--reinstall-package={name}" for name in renewed]
        self._pip("sync", f"--python={python}", self._write("chosen", lines), *again)

    def _write(self, name: str, lines: Iterable[str]) -> str:
        """Writes a requirements file, and returns its name. uv would split a path at a space."""
        text = "".join(f"{line}\n" for line in lines)
        (self.work / f"{name}.txt").write_text(text, encoding="utf-8")
        return f"{name}.txt"

    def _pip(self, *arguments: str) -> None:
        self._run("pip", *arguments, *self._sources)

    def _run(self, *arguments: str) -> None:
        done = termination.run_child(
            [self.program, "--quiet", "--color=never", "--no-python-downloads", *arguments],
            cwd=self.work,  # In the project's folder, uv would obey the project's settings.
            env=child_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        message = done.stderr.decode(errors="replace").strip()
        if done.returncode == _NO_SOLUTION:
            raise Refused(message)
        if done.returncode:
            raise Unavailable(
                f"uv failed:\n{message}\nIf it cannot reach the package index, check the network, "
                "or name another index in UV_DEFAULT_INDEX."
            ) from Refused(message)


def child_environment() -> dict[str, str]:
    """Returns the variables for uv and for the new environment's Python."""
    variables = {name: x for name, x in os.environ.items() if name not in _NOT_PASSED_ON}
    if "UV_DEFAULT_INDEX" not in variables:
        for pips, uvs in _PIPS_SETTINGS.items():
            if variables.get(pips):
                variables.setdefault(uvs, variables[pips])
    for name in variables.keys() & _PATH_SETTINGS:  # The child works in another folder.
        variables[name] = ",".join(_absolute(each) for each in variables[name].split(",") if each)
    variables["GIT_TERMINAL_PROMPT"] = "0"  # Git asks for a password if a repository is gone.
    return variables


def _absolute(place: str) -> str:
    return place if "://" in place else os.path.abspath(os.path.expanduser(place))


def _find_program() -> str:
    folders = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    program = shutil.which(os.environ.get("UV", "uv"), path=folders)
    if not program:
        raise UsageError("setup needs the installer uv, which is not there: pip install uv")
    return os.path.abspath(program)


def _package(entry: dict[str, Any]) -> Package:
    """Reads one package of a `pylock.toml`."""
    url = ""
    source = entry.get("vcs") or entry.get("archive")
    if source:
        url = source.get("url") or pathlib.Path(source["path"]).as_uri()
        if "vcs" in entry:
            url = f"{source['type']}+{url}@{source['commit-id']}"
        if "subdirectory" in source:
            url += f"#subdirectory={source['subdirectory']}"
    wheels = tuple(each.get("url") or each["path"] for each in entry.get("wheels", []))
    return Package(entry["name"], entry.get("version", ""), url, wheels)
