"""Runs the examples in the README and the docs, a page at a time and in order."""

import os
import pathlib
import re
import shlex
import subprocess
import sys

import pytest

from docs import tables
from estimator_kit import check, info, predict, train
from tests import forking, support

ROOT = pathlib.Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
MAINS = {module.__name__: module.main for module in (check, info, predict, train)}


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(script):
    lines = script.replace("\\\n", " ").splitlines()
    return [shlex.split(line) for line in lines if not line.startswith("DIR=")]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "README.md":
        (tmp_path / "examples").symlink_to(ROOT / "examples")
    for language, code in examples(page):
        if language == "python":
            done = forking.python("-c", code)
            assert done.returncode == 0, done.stderr
            continue
        if "<<" in code:  # It writes files of its own.
            environment = support.fresh_environment()
            environment["PATH"] = f"{os.path.dirname(sys.executable)}:{environment['PATH']}"
            subprocess.run(["sh", "-ec", code], env=environment, check=True)
            continue
        for command in commands(code):
            assert command[:2] == ["python", "-m"]
            if "--tf1" in command:  # It would change this process for good.
                done = support.python(*command[1:])
                assert done.returncode == 0, done.stdout + done.stderr
                continue
            main, flags = MAINS[command[2]], command[3:]
            if "$DIR" in code:  # The end-to-end tests run this one in full, on the real data.
                for prefix in ("train", "t10k"):
                    support.write_idx_pair(tmp_path, prefix, [[[0] * 28] * 28] * 2, [0, 1])
                flags = [each.replace("$DIR", ".") for each in flags] + ["--max-steps=2"]
            assert main(flags) == 0


@pytest.mark.parametrize("name", tables.PAGES)
def test_generated_tables_are_up_to_date(name):
    page = ROOT / "docs" / name
    assert page.read_text() == tables.brought_up_to_date(page), "Run `make docs`."


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(([\w./-]+\.md)\)", (ROOT / "README.md").read_text()))
    assert linked == {str(page.relative_to(ROOT)) for page in PAGES} - {"README.md"}


def test_every_variable_of_ours_is_in_the_table():
    ours = re.compile(r"\bESTIMATOR_KIT\w*")
    source = "".join(path.read_text() for path in (ROOT / "estimator_kit").rglob("*.py"))
    assert set(ours.findall(source)) == set(
        ours.findall((ROOT / "docs/environment.md").read_text())
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+)(?:#([^)]+))?\)", page.read_text())
    for path, anchor in links:
        text = (page.parent / path).read_text(errors="replace").lower()
        text = re.sub("[`']", "", text)
        assert not anchor or f"# {anchor}\n".replace("-", " ") in text.replace("-", " ")


def test_the_requirements_for_ones_own_build_are_the_projects():
    declared = re.search(r"(?s)\ndependencies = \[(.*?)\n]", (ROOT / "pyproject.toml").read_text())
    others = [x for x in re.findall('"(.*)"', declared[1]) if not re.match("tensorflow>|tf-k", x)]
    assert (ROOT / "requirements-own-build.txt").read_text().splitlines()[1:] == others
