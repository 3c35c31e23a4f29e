"""Files and notebooks are read as Python and IPython read them."""

import ast
import json

import pytest

from estimator_kit.scanning import sources


@pytest.mark.parametrize(
    ("name", "content", "kind", "line"),
    [
        ("a.py", b"x = 1\ny = (", "syntax", 2),
        ("a.py", b"if x:\n\ty\n        z", "python2", 3),
        ("a.py", b"\n\nx = '\xe9'", "unreadable", 1),
        ("a.py", b"x\0", "syntax", 1),
        ("a.ipynb", b"{", "unreadable", 1),
        ("a.ipynb", b"[]", "unreadable", 1),
        ("a.py", b"# coding: latin-1\nraise E, '\xe9'", "python2", 2),
        ("a.py", b"f = lambda (a, b): a", "python2", 1),
        ("a.py", b"x = 1e-05\nexec 'a'", "python2", 2),
    ],
)
def test_what_cannot_be_parsed_is_a_blocker(tmp_path, name, content, kind, line):
    (tmp_path / name).write_bytes(content)
    (found,) = sources.read(tmp_path / name).findings
    assert (found.severity, found.kind, found.place.line) == ("blocker", kind, line)


def notebook(tmp_path, cell, metadata=None):
    content = {"metadata": metadata, "cells": [{"cell_type": "code", "source": cell}]}
    (path := tmp_path / "a.ipynb").write_text(json.dumps(content), "utf-8-sig")
    return sources.read(path)


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("a = '''\n%s\n!b'''", r"a = '\n%s\n!b'"),
        (">>> if a:\n...   b", "if a:\n    b"),
        ("a = %time b", "a = b"),
        ("%timeit -n 3 a", "a"),
        ("%%python\na", "pass\na"),
        ("cd += 1", "cd += 1"),
        ("run = 1", "run = 1"),
        ("a['b'] = !ls", "pass"),
        ("conda install a", "pass"),
        ("tensorboard --logdir a", "pass"),
        ("tf.nn.*conv*?", "pass"),
        ("%%writefile -a b.py\n  a\nb", ""),
    ],
)
def test_a_cell_is_read_as_ipython_reads_it(tmp_path, cell, code):
    source = notebook(tmp_path, cell)
    assert (source.findings, ast.unparse(source.cells[1])) == ([], code)


def test_a_notebook_in_another_language_is_left_alone(tmp_path):
    source = notebook(tmp_path, "f <- function(a) {", {"language_info": {"name": "R"}})
    assert (source.findings, source.cells) == ([], {})
