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
    if is_on_this_machine(model_dir):
        yield _finding(f"The model directory {model_dir}", tpu)


def find_in_files(files: Iterable[str], tpu: str) -> Iterator[Finding]:
    if local := next(filter(is_on_this_machine, files), None):
        yield _finding(local, tpu)


def find_in_graph(graph: tf.Graph, tpu: str) -> Iterator[Finding]:
    """Takes a string for a path if it names a file that exists."""
    graph_def = graph.as_graph_def()
    nodes = [*graph_def.node, *(x for each in graph_def.library.function for x in each.node_def)]
    if not any(word in node.op for node in nodes for word in _FILE_OPS):
        return
    for node in nodes:
        if node.op == "Const" and (origin := source_lines.origin_of_node(node)):
            texts = (os.fsdecode(x) for x in node.attr["value"].tensor.string_val[:1])
            yield from (_finding(x, tpu)._replace(origin=origin) for x in texts if _is_a_file(x))


def _is_a_file(text: str) -> bool:
    if not (path := local_path(text)) or "\0" in text or len(text) > _LONGEST_PATH:
        return False
    is_pattern = bool(set("*?[") & set(path)) and bool(path.strip("*?./"))
    matches = glob.iglob(path) if is_pattern else [path, f"{path}.index"]
    return any(map(os.path.isfile, matches))


def _finding(what: str, tpu: str) -> Finding:
    problem = f"{what} is on this machine, which the worker of {tpu} cannot see."
    return Finding("local-path", problem, _FIX)
