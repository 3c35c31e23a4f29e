"""Finds this machine's files in what a remote TPU's worker would read or write."""

import glob
import os
from collections.abc import Iterable, Iterator

import tensorflow as tf

from estimator_kit.checking.report import Finding
from estimator_kit.compat.check import source_lines
from estimator_kit.filesystem.locations import is_on_this_machine, local_path

_LONGEST_PATH = 4096
_FIX = "Put it in a gs:// bucket. A TPU VM's own chips (local, pjrt://tpu) can read local files."
_FILE_OPS = ("File", "Record", "TextLine", "CSVDataset", "RestoreV2")


def find_in_model_dir(model_dir: str, tpu: str) -> Iterator[Finding]:
    """Yields a finding if the model directory is local."""
    if is_on_this_machine(model_dir):
        yield _finding(f"The model directory {model_dir}", tpu)


def find_in_files(files: Iterable[str], tpu: str) -> Iterator[Finding]:
    """Yields a finding for the first of the files that is local."""
    if local := next(filter(is_on_this_machine, files), None):
        yield _finding(local, tpu)


def find_in_graph(graph: tf.Graph, tpu: str) -> Iterator[Finding]:
    """Yields a finding for each string constant of the user's that names a local file.

    A graph without an op that reads files has none.
    """
    graph_def = graph.as_graph_def()
    nodes = [*graph_def.node, *(x for each in graph_def.library.function for x in each.node_def)]
    if not any(word in node.op for node in nodes for word in _FILE_OPS):
        return
    for node in nodes:
        if node.op != "Const":
            continue
        origin = source_lines.origin_of_node(node)
        strings = node.attr["value"].tensor.string_val
        if origin and strings:
            text = os.fsdecode(strings[0])
            if _is_a_file(text):
                yield _finding(text, tpu)._replace(origin=origin)


def _is_a_file(text: str) -> bool:
    """Returns whether a text is a local file's path or pattern, or a checkpoint's prefix."""
    path = local_path(text)
    if not path or "\0" in text or len(text) > _LONGEST_PATH:
        return False
    is_pattern = bool(set("*?[") & set(path)) and bool(path.strip("*?./"))
    matches = glob.iglob(path) if is_pattern else [path, f"{path}.index"]
    return any(map(os.path.isfile, matches))


def _finding(what: str, tpu: str) -> Finding:
    problem = f"{what} is on this machine, which the worker of {tpu} cannot see."
    return Finding("local-path", problem, _FIX)
