"""Writes for the user what `setup` is about to do, and how to run the project afterwards."""

import os
import pathlib
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence

from estimator_kit.compat.legacy.releases import pins, written_for
from estimator_kit.setting_up import imports
from estimator_kit.setting_up.declarations import found
from estimator_kit.setting_up.declarations.found import Declarations
from estimator_kit.setting_up.environment import Environment
from estimator_kit.setting_up.imports import Code
from estimator_kit.setting_up.needs import Need, Needs
from estimator_kit.setting_up.own_copy import OwnCopy
from estimator_kit.setting_up.resolving import Resolution

_MOST_SCRIPTS = 3
_HOW_TO_ADD = "To install one, name its package, as in --with=PACKAGE."


def as_text(
    declarations: Declarations,
    needs: Needs,
    resolution: Resolution,
    kit: OwnCopy,
    environment: Environment,
) -> str:
    """Returns the whole plan."""
    packages = resolution.packages
    files = ", ".join(map(declarations.place, declarations.files)) or "no file of requirements"
    held = ", ".join(f"{name} {packages[name].version}" for name in resolution.held)
    way = "linked to" if kit.is_checkout else "copied from"
    head = [
        f"Read {files}, and the code's imports.",
        f"The plan is {len(packages)} packages for Python {platform.python_version()} in "
        f"{shown(environment.folder)}, listed in {shown(environment.lock)}.",
        f"estimator-kit {kit.version} is {way} {kit.home}.",
        f"Held: {held}.",
    ]
    groups: dict[str, list[str]] = {"As declared:": [], "Changed:": [], "Added for imports:": []}
    for need in resolution.needs:
        got = packages[need.name]
        if need.asked.startswith("import "):
            if need.name not in resolution.held:
                groups["Added for imports:"].append(_change(need, resolution))
        elif _is_as_asked(need, got.version):
            groups["As declared:"].append(f"{need.asked} ({need.place}) -> {got.version}")
        else:
            groups["Changed:"].append(_change(need, resolution))
    left_out = [*needs.left_out, *resolution.left_out]
    groups["Left out:"] = [f"{each.text} ({each.place}): {each.reason}" for each in left_out]
    paragraphs = ["\n".join(head), *_paragraphs(groups)]
    if needs.unknown_imports:
        title = "No package is installed for these imports, though a declared one may have them."
        paragraphs.append(unknown_imports(title, needs.unknown_imports))
    return "\n\n".join(paragraphs)


def repairs(before: Resolution, after: Resolution) -> str:
    """Returns a paragraph on the needs that have got another release after a failed import."""
    changed = [x for x in after.needs if before.packages.get(x.name) != after.packages[x.name]]
    return paragraph("\nChanged after an import failed:", (_change(x, after) for x in changed))


def _change(need: Need, resolution: Resolution) -> str:
    """Returns a line that tells what was asked for, what is installed, and why."""
    line = f"{need.asked} ({need.place}) -> {need.name} {resolution.packages[need.name].version}"
    return f"{line}: {need.note}" if need.note else line


def unknown_imports(title: str, places: Mapping[str, str]) -> str:
    """Returns a paragraph on imports for which the user must name a package."""
    lines = [f"{module} ({place})" for module, place in sorted(places.items())]
    return paragraph(f"{title}\n{_HOW_TO_ADD}", lines)


def paragraph(title: str, lines: Iterable[str]) -> str:
    """Returns a title with its lines indented below it."""
    return "\n  ".join([title, *lines])


def shown(path: pathlib.Path) -> str:
    """Returns a path from the working folder, or whole if it lies outside."""
    is_inside = path.is_relative_to(pathlib.Path.cwd())
    return os.path.relpath(path) if is_inside else str(path)


def likely_release(project: pathlib.Path, code: Code) -> str | None:
    """Returns the release of TensorFlow that a project seems to be written for, if it shows."""
    pin = pins.find("tensorflow", project)
    release = pin.best_of(list(written_for.LAST_PATCHES)) if pin else None
    if pin and release is None and any(pin.allows(f"1.{minor}") for minor in range(15)):
        return written_for.TF1
    if release is None and code.uses_contrib:
        return written_for.TF1
    return release


def run_flags(release: str | None) -> list[str]:
    """Returns the flags of `run` that name a release."""
    if release == written_for.TF1:
        return ["--tf1"]
    return [f"--written-for={release}"] if release else []


def commands(
    environment: Environment, code: Code, roots: Sequence[pathlib.Path], release: str | None
) -> str:
    """Returns the paragraph with the commands that run the project's likeliest scripts."""
    program = os.path.join(shown(environment.folder), "bin", "estimator-kit")
    flags = run_flags(release)
    if code.is_python_2 and release == written_for.TF1:
        flags.append("--python2")
    scripts = [pathlib.Path(shown(each)) for each in code.scripts[:_MOST_SCRIPTS]]
    lines = [imports.command(each, roots, program, flags) for each in scripts]
    others = len(code.scripts) - _MOST_SCRIPTS
    title = f"To run one of its {len(code.scripts)} scripts:" if others > 0 else "To run:"
    return paragraph(title, lines or [imports.command(None, roots, program, flags)])


def _is_as_asked(need: Need, version: str) -> bool:
    asked = found.parse(need.asked)
    if asked is None or found.Declared(asked, need.place).name != need.name:
        return False
    return asked.url == need.url and asked.specifier.contains(version or "0", prereleases=True)


def _paragraphs(groups: Mapping[str, list[str]]) -> Iterator[str]:
    for title, lines in groups.items():
        if lines:
            yield paragraph(title, sorted(set(lines), key=str.lower))
