"""`estimator-kit setup`: makes a virtual environment in which a legacy project runs."""

import argparse
import os
import pathlib
import sys
from collections.abc import Sequence
from typing import Any

from estimator_kit import command
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.config.parser import Parser
from estimator_kit.console import say
from estimator_kit.contract.errors import UsageError
from estimator_kit.process import termination
from estimator_kit.setting_up import environment, imports, needs, own_copy, plan, trial
from estimator_kit.setting_up.declarations import search
from estimator_kit.setting_up.resolving import Resolver
from estimator_kit.setting_up.uv import Uv

_DESCRIPTION = """Makes a virtual environment with this copy of estimator-kit, its TensorFlow, and
the packages that a project declares or imports. It shows its plan first, runs none of the project's
files, and changes no other environment. It ends with the command that runs the project."""
_MOST_REPAIRS = 4


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.setup") -> int:
    """Plans the environment, makes it, and returns the exit code."""
    parser = Parser(program, "[--tf1 | --written-for=RELEASE] [FLAG ...] PROJECT", _DESCRIPTION)
    add = parser.add_argument
    add("project", type=_path, metavar="PROJECT", help="The project's folder.")
    add("--tf1", action="store_true", help="The code is for TensorFlow 1.x.")
    add("--written-for", metavar="RELEASE", help=written_for.HELP)
    add("--dry-run", action="store_true", help="Only show the plan.")
    add("--yes", action="store_true", help="Do not ask before installing, even in a terminal.")
    add("--venv", type=_path, metavar="FOLDER", help=f"Default: PROJECT/{environment.FOLDER_NAME}.")
    add("--lock", type=_path, metavar="FILE", help=f"Default: PROJECT/{environment.LOCK_NAME}.")
    add("--upgrade", action="store_true", help="Choose anew, whatever the lock file says.")
    add("--no-contrib", action="store_true", help="Do not run install-contrib.")
    add("--no-trial", action="store_true", help="Do not try to import the libraries.")
    lists: dict[str, Any] = {"action": "append", "default": []}
    add("--with", dest="additions", metavar="REQUIREMENT", help="Install this too.", **lists)
    add("--extra", metavar="NAME", help="Install this extra of the project too.", **lists)
    add("--requirements", type=_path, metavar="FILE", help="Read this file alone.", **lists)
    add("--contrib-from", metavar="FOLDER", help="Give install-contrib its wheels.", **lists)
    return command.exit_code_of(lambda: _set_up(parser.read(arguments)))


def _path(text: str) -> pathlib.Path:
    return pathlib.Path(os.path.abspath(os.path.expanduser(text)))


def _set_up(given: argparse.Namespace) -> int:
    if not given.project.is_dir():
        raise UsageError(f"{given.project} is not a folder. Give the project's folder.")
    with termination.temporary_folder() as work:
        setup = _Setup(given, work)
        say(setup.plan())
        if given.dry_run:
            return 0
        if not (given.yes or _is_approved()):
            say("Nothing was installed.")
            return 1
        return setup.carry_out()


def _is_approved() -> bool:
    """Asks whether to go on, if there is someone to ask."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return True
    try:
        return input("\nGo on? [Y/n] ").strip().lower() in ("", "y", "yes")
    except EOFError:
        return False


class _Setup:
    """One run of the command. The constructor reads and resolves, and writes only to `work`."""

    def __init__(self, given: argparse.Namespace, work: pathlib.Path) -> None:
        project = given.project
        self._given = given
        self._environment = environment.Environment(
            given.venv or project / environment.FOLDER_NAME,
            given.lock or project / environment.LOCK_NAME,
        )
        self._environment.check_is_ours()
        named = written_for.from_flags(given.tf1, given.written_for)
        self._kit = own_copy.find()
        self._declared = search.read(project, given.requirements)
        self._code = imports.read(project, self._declared.roots)
        self._release = named or plan.likely_release(project, self._code)
        additions = [*self._kit.for_gpus, *given.additions]
        self._needs = needs.collect(self._declared, self._code, given.extra, additions)
        self._uv = Uv(work, self._declared.wheel_folders)
        self._resolver = Resolver(self._uv, self._kit, self._declared.own_packages)
        self._locked = [] if given.upgrade else self._environment.locked()
        self._resolution = self._resolver.resolve(self._needs.by_name.values(), self._locked)

    def plan(self) -> str:
        """Returns the plan's text."""
        return plan.as_text(
            self._declared, self._needs, self._resolution, self._kit, self._environment
        )

    def carry_out(self) -> int:
        """Installs the plan, prints how to run the project, and returns the exit code."""
        say("\nInstalling ...")
        self._install()
        if not self._given.no_contrib:
            archives = self._given.contrib_from
            if code := self._environment.install_contrib(self._given.project, self._uv, archives):
                say("The packages are installed, but contrib is not. --no-contrib goes without it.")
                return code
        if not self._given.no_trial:
            say("Importing the project's libraries ...")
            failures = self._try_and_repair()
            self._report(failures)
            if trial.TENSORFLOW in failures:
                return 1
        say(
            "\n" + plan.commands(self._environment, self._code, self._declared.roots, self._release)
        )
        return 0

    def _install(self) -> None:
        packages = self._resolution.packages.values()
        self._environment.install(packages, self._uv, self._kit, self._declared)

    def _try_imports(self) -> dict[str, trial.Failure]:
        names = trial.names_to_try(self._code, self._resolution)
        flags = plan.run_flags(self._release)
        return trial.run(self._environment.python, flags, names, self._uv.work)

    def _try_and_repair(self) -> dict[str, trial.Failure]:
        """Changes releases for as long as that changes the failures, and returns the last ones."""
        failures = self._try_imports()
        for _ in range(_MOST_REPAIRS):
            before = self._resolution
            changes = trial.remedies(failures.values(), before)
            if not changes:
                break
            self._needs.by_name |= changes
            locked = [each for each in self._locked if each.partition("==")[0] not in changes]
            self._resolution = self._resolver.resolve(self._needs.by_name.values(), locked)
            if self._resolution.packages == before.packages:
                break
            self._install()
            earlier_failures, failures = failures, self._try_imports()
            if trial.as_lines(failures, self._code) == trial.as_lines(earlier_failures, self._code):
                self._resolution = before
                self._install()
                break
            say(plan.repairs(before, self._resolution))
        return failures

    def _report(self, failures: dict[str, trial.Failure]) -> None:
        absent = {name: each for name, each in failures.items() if trial.is_absent(name, each)}
        broken = {name: each for name, each in failures.items() if name not in absent}
        places = {str(x.missing): self._code.imported.get(name, "") for name, x in absent.items()}
        places = {module: x for module, x in places.items() if not needs.has_no_package(module)}
        if places:
            title = "\nThese are not installed, which matters only to the files that import them."
            say(plan.unknown_imports(title, places))
        if broken:
            title = "\nThese fail to import. To try another release, give --with=PACKAGE==RELEASE."
            say(plan.paragraph(title, trial.as_lines(broken, self._code)))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
