"""Reads `pyproject.toml`, `setup.cfg`, `setup.py` and `Pipfile`."""

import ast
import configparser
import os
import pathlib
import re
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import VERSION_PATTERN

from estimator_kit.compat.legacy.releases import pins
from estimator_kit.setting_up.declarations import requirement_files, setup_script
from estimator_kit.setting_up.declarations.found import Declarations
from estimator_kit.setting_up.toml import read_toml

_ONLY_BY_RUNNING = "only running the script would tell it"


def read_pyproject(path: pathlib.Path, found: Declarations) -> None:
    """Adds the standard table `project`, and Poetry's own."""
    content = read_toml(path)
    project, tools = content.get("project", {}), content.get("tool", {})
    poetry = tools.get("poetry", {})
    if not (project or poetry):
        return
    found.files.append(path)
    _add_own_package(project or poetry, path.parent, found)
    _add_all(project.get("dependencies", []), path, found)
    for extra, lines in project.get("optional-dependencies", {}).items():
        _add_all(lines, path, found, extra)
    dynamic = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {})
    _add_all([f"-r {name}" for name in _as_list(dynamic.get("file", []))], path, found)
    for name, entry in poetry.get("dependencies", {}).items():
        for choice in _as_list(entry):
            line = _as_line(name, choice)
            if isinstance(choice, dict) and choice.get("optional"):
                for extra, names in poetry.get("extras", {}).items():
                    _add_all([line] if name in names else [], path, found, extra)
            else:
                _add_all([line], path, found)
    if poetry.get("source") or tools.get("uv", {}).get("index"):
        found.own_index = found.place(path)


def read_pipfile(path: pathlib.Path, found: Declarations) -> None:
    """Adds the packages of a Pipfile, without those for development."""
    content = read_toml(path)
    found.files.append(path)
    _add_all([f"--index-url {each['url']}" for each in content.get("source", [])], path, found)
    _add_all([_as_line(*each) for each in content.get("packages", {}).items()], path, found)


def read_setup_cfg(path: pathlib.Path, found: Declarations) -> None:
    """Adds what `setup.cfg` declares, unless it only configures tools."""
    config = configparser.ConfigParser(interpolation=None, strict=False)
    config.read_string(pins.read_text(path))
    if not (config.has_option("metadata", "name") or config.has_section("options")):
        return
    found.files.append(path)
    if config.has_section("metadata"):
        _add_own_package(dict(config["metadata"]), path.parent, found)
    required = config.get("options", "install_requires", fallback="")
    _add_all(re.sub("^file:", "-r", required), path, found)
    if config.has_section("options.extras_require"):
        for extra, lines in config.items("options.extras_require"):
            _add_all(re.sub("^file:", "-r", lines), path, found, extra)


def read_setup_py(path: pathlib.Path, found: Declarations) -> None:
    """Adds what can be told of a `setup.py` without running it."""
    script = setup_script.parse(pins.read_text(path))
    given = setup_script.arguments(script)
    if not given:
        return
    found.files.append(path)
    _add_own_package(given, path.parent, found)
    folders = given.get("package_dir")
    if isinstance(folders, dict) and isinstance(folders.get(""), str):
        found.roots.append(pathlib.Path(os.path.abspath(path.parent / folders[""])))
    required = given.get("install_requires", [])
    _add_all(required, path, found)
    if None in _as_list(required) or ("install_requires" in given and not required):
        _add_named_files(script, path, found)
    if isinstance(given.get("extras_require"), dict):
        for key, lines in given["extras_require"].items():
            extra, _, marker = key.partition(":")  # A key may be only a marker.
            marked = [f"{x}; {marker}" if marker else x for x in _as_list(lines) if x]
            _add_all(marked, path, found, extra or None)
    if "ext_modules" in given:
        found.leave_out("ext_modules", found.place(path), "only running the script builds them")


def _add_named_files(script: ast.Module, path: pathlib.Path, found: Declarations) -> None:
    """Adds the requirement files that a script names, as it most likely reads its list there."""
    texts = [str(each.value) for each in ast.walk(script) if isinstance(each, ast.Constant)]
    named = [path.parent / x for x in texts if re.fullmatch(r"[\w./-]*req[\w./-]*\.(txt|in)", x)]
    files = [each for each in named if each.is_file() and is_for_running(each, path.parent)]
    for file in files:
        requirement_files.read(pathlib.Path(os.path.abspath(file)), found)
    if not files:
        found.leave_out("a part of install_requires", found.place(path), _ONLY_BY_RUNNING)


def is_for_running(path: pathlib.Path, folder: pathlib.Path) -> bool:
    """Returns whether a requirement file's name is not one of those for tests, docs and tools."""
    words = re.split(r"[\W_]+", os.path.relpath(path, folder).lower())
    others = "dev|develop|development|tests?|testing|docs?|rtd|lint|ci|build|optional|extras?"
    return not any(re.fullmatch(others, word) for word in words)


def _add_own_package(table: dict[str, Any], folder: pathlib.Path, found: Declarations) -> None:
    name, version = table.get("name"), str(table.get("version"))
    if isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", name):
        is_version = re.fullmatch(VERSION_PATTERN, version, re.VERBOSE | re.IGNORECASE)
        found.own_packages.setdefault(canonicalize_name(name), version if is_version else "0")
    found.roots.append(folder)
    if (folder / "src").is_dir() and not (folder / "src/__init__.py").exists():
        found.roots.append(folder / "src")


def _add_all(lines: Any, path: pathlib.Path, found: Declarations, extra: str | None = None) -> None:
    """Adds a list of requirements, or a text with one on each line."""
    texts = [each for each in _as_list(lines) if isinstance(each, str)]
    for line in "\n".join(texts).splitlines():
        known, unknown, _ = re.sub(r"(^|\s)#.*", "", line).partition(setup_script.UNKNOWN)
        if unknown:  # The name stands if its end is known.
            name = re.match(r"\s*([\w.-]+(\[.*\])?)\s*[<>=!~@]", known)
            if not name:
                found.leave_out(f"{known}...", found.place(path), _ONLY_BY_RUNNING)
                continue
            known = name[1]
        requirement_files.read_line(known, path.parent, found.place(path), found, extra)


def _as_line(name: str, entry: str | dict[str, Any]) -> str:
    """Returns an entry of Poetry or Pipenv as a line for pip."""
    table = entry if isinstance(entry, dict) else {"version": entry}
    if table.get("extras"):
        name += f"[{','.join(table['extras'])}]"
    if "git" in table:
        revision = next((f"@{table[x]}" for x in ("rev", "ref", "tag", "branch") if x in table), "")
        return f"{name} @ git+{table['git'].removeprefix('git+')}{revision}"
    if location := table.get("path") or table.get("url") or table.get("file"):
        return f"{name} @ {location}"
    versions = pins.specifiers(str(table.get("version", "*")).rpartition("||")[2])
    marker = f"; {table['markers']}" if "markers" in table else ""
    return f"{name}{versions or ''}{marker}"


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
