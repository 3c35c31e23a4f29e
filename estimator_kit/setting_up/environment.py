"""Makes a project's virtual environment and its lock file, and changes nothing that is not ours."""

import dataclasses
import os
import pathlib
import platform
import shutil
import sys
import sysconfig
from collections.abc import Iterable, Sequence

from estimator_kit.contract.errors import Unavailable, UsageError, WriteFailed
from estimator_kit.process import termination
from estimator_kit.setting_up import known, own_copy, packing
from estimator_kit.setting_up.declarations.found import Declarations
from estimator_kit.setting_up.uv import Package, Refused, Uv, child_environment

FOLDER_NAME = ".venv-estimator-kit"
LOCK_NAME = "estimator-kit.lock"

_MARK = "made-by-estimator-kit.txt"
_FIRST_LINE = "# Written by `estimator-kit setup`, which keeps these releases when it runs again."
_PATHS_FILE = "estimator_kit_project.pth"


@dataclasses.dataclass(frozen=True)
class Environment:
    """The two places that `setup` writes to."""

    folder: pathlib.Path
    lock: pathlib.Path

    @property
    def python(self) -> pathlib.Path:
        """The environment's interpreter."""
        return self.folder / "bin" / "python"

    def check_is_ours(self) -> None:
        """Raises UsageError if either place holds something that `setup` has not made."""
        is_empty = self.folder.is_dir() and not any(self.folder.iterdir())
        if os.path.lexists(self.folder) and not (is_empty or (self.folder / _MARK).is_file()):
            raise UsageError(
                f"{self.folder} exists, and setup has not made it. Name a new folder with --venv."
            )
        if self.folder.resolve() == pathlib.Path(sys.prefix).resolve():
            raise UsageError(
                f"setup is running from {self.folder}, which it would have to replace. Run the "
                "estimator-kit that made it, or name a new folder with --venv."
            )
        if os.path.lexists(self.lock) and self._lock_lines()[:1] != [_FIRST_LINE]:
            raise UsageError(
                f"{self.lock} exists, and setup has not written it. Name a new file with --lock."
            )

    def locked(self) -> list[str]:
        """Returns the releases from the index that an earlier run has chosen."""
        return [
            x for x in self._lock_lines() if "==" in x and not x.startswith("#") and "@" not in x
        ]

    def install(
        self, packages: Iterable[Package], uv: Uv, kit: own_copy.OwnCopy, project: Declarations
    ) -> None:
        """Leaves just these packages, this copy of estimator-kit and the project in the folder."""
        lines = sorted(each.line for each in packages)
        try:
            self._create(uv)
            made = self.folder / "estimator-kit"
            shutil.rmtree(made, ignore_errors=True)
            wheels = {own_copy.NAME: kit.pack(made)}
            for name, version in project.own_packages.items():
                if name not in (*wheels, kit.build, *known.HELD):  # So that it can ask its version.
                    wheels[name] = packing.write_wheel(made, name, version)
            ours = [f"{name} @ {wheel.as_uri()}" for name, wheel in wheels.items()]
            uv.sync(self.python, [*lines, *ours], renewed=list(wheels))
            self._add_to_path(project.roots)
            self._write_lock(lines, kit)
        except Refused as error:
            raise WriteFailed(f"uv could not install into {self.folder}:\n{error}") from None
        except (Unavailable, BrokenPipeError):  # Both are OSErrors too.
            raise
        except OSError as error:
            raise WriteFailed(
                f"Cannot write {error.filename or self.folder}: {error.strerror}. Make room "
                "there, or name other places with --venv and --lock."
            ) from None

    def install_contrib(self, project: pathlib.Path, uv: Uv, archives: Sequence[str]) -> int:
        """Runs `install-contrib`, with the Keras that the project pins. Returns its exit code."""
        command = [str(self.python), "-I", "-m", "estimator_kit.install_contrib"]
        if archives:
            command += ["--from", *(os.path.abspath(os.path.expanduser(x)) for x in archives)]
        variables = child_environment() | {"UV": uv.program}
        return termination.run_child(command, cwd=project, env=variables).returncode

    def _create(self, uv: Uv) -> None:
        """Makes the environment, unless it is there. It marks the folder as ours first."""
        self.folder.mkdir(parents=True, exist_ok=True)
        mark = self.folder / _MARK
        made_for = f"Python {platform.python_version()} in {sys.base_prefix}, at {self.folder}\n"
        is_usable = mark.exists() and mark.read_bytes() == os.fsencode(made_for)
        if is_usable and self.python.exists():
            return
        mark.write_bytes(b"")
        for name in ("bin", "lib"):  # They are of another Python, or the folder has been moved.
            shutil.rmtree(self.folder / name, ignore_errors=True)
        uv.create(self.folder)
        mark.write_bytes(os.fsencode(made_for))

    def _add_to_path(self, roots: Iterable[pathlib.Path]) -> None:
        """Lets the project's packages be imported from anywhere, as an editable install does."""
        base = {"base": str(self.folder), "platbase": str(self.folder)}
        site_packages = pathlib.Path(sysconfig.get_path("purelib", "posix_prefix", base))
        lines = [os.fsencode(each) + b"\n" for each in dict.fromkeys(roots)]
        (site_packages / _PATHS_FILE).write_bytes(b"".join(lines))

    def _write_lock(self, lines: list[str], kit: own_copy.OwnCopy) -> None:
        head = [
            _FIRST_LINE,
            f"# For Python {platform.python_version()} on {sysconfig.get_platform()}, beside "
            f"estimator-kit {kit.version}.",
            "# To install them by hand, give pip --no-deps, as some of their pins are overridden.",
        ]
        self.lock.parent.mkdir(parents=True, exist_ok=True)
        with termination.temporary_folder(".lock-", self.lock.parent) as work:
            (work / LOCK_NAME).write_text("\n".join([*head, *lines, ""]), encoding="utf-8")
            (work / LOCK_NAME).replace(self.lock)

    def _lock_lines(self) -> list[str]:
        if not self.lock.is_file():
            return []
        return self.lock.read_text(encoding="utf-8", errors="replace").splitlines()
