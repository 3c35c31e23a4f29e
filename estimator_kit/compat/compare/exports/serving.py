"""Loads a SavedModel, and notes its signatures, its assets and its answers to requests."""

from __future__ import annotations

import hashlib
import importlib
import os
import platform
import shutil
import sys
import traceback
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from ...guard import tensorflow_files
from .. import distances
from ..calls.weights import Weights
from ..record import Call, Record, file_of, kind_and_message
from . import op_lists, request_files, requests

_loader = importlib.import_module("tensorflow.python.saved_model.loader_impl")


def stack() -> dict[str, str]:
    """Returns the releases that this process runs on."""
    versions = importlib.import_module("tensorflow.python.framework.versions")
    return {
        "python": platform.python_version(),
        "interpreter": sys.executable,
        "tensorflow": versions.__version__,
        "numpy": np.__version__,
    }


def measure_all(record: Record) -> None:
    """Measures the exports that the settings name, in place of a script."""
    record.facts["stack"] = stack()
    for number, folder in record.settings.exports:
        call = record.next_call("export", number)
        call.facts.update(is_skipped=False, round=1, line="")
        _measure(call, folder)


def measure_a_copy(call: Call, path: str) -> None:
    """Measures what the script has just exported. The new side keeps it for the old runtime."""
    copy = os.path.join(call.settings.folder, file_of(call.facts["number"], "export"))
    shutil.copytree(tensorflow_files.to_read(path), copy)
    _measure(call, copy)
    if call.is_old:
        shutil.rmtree(copy)
        call.record.facts["ops"] = op_lists.of_this_runtime()


def _measure(call: Call, folder: str) -> None:
    call.facts["assets"] = _digests_of_assets(folder)
    call.facts.update(signatures={}, answers={}, unknown_ops=[], ops=[], load_error=None)
    for meta_graph in _loader.parse_saved_model(folder).meta_graphs:
        tags = sorted(meta_graph.meta_info_def.tags)
        prefix = "" if tags == ["serve"] else f"{','.join(tags)}/"
        signatures = {
            prefix + name: signature
            for name, signature in sorted(meta_graph.signature_def.items())
            if not name.startswith("__saved_model")
        }
        call.facts["signatures"].update((name, _describe(x)) for name, x in signatures.items())
        call.facts["ops"] += sorted({node.op for node in op_lists.nodes(meta_graph.graph_def)})
        if not call.is_old and "ops" in call.record.old_facts:
            unknown = op_lists.unknown_in(meta_graph.graph_def, call.record.old_facts["ops"])
            call.facts["unknown_ops"] += sorted(unknown)
        if "tpu" in tags:
            call.facts["answers"].update({name: {"is_for_a_tpu": True} for name in signatures})
        else:
            _serve(call, folder, tags, signatures)


def _digests_of_assets(folder: str) -> dict[str, str]:
    tops = [os.path.join(folder, name) for name in os.listdir(folder) if name.startswith("assets")]
    paths = [f"{parent}/{x}" for top in tops for parent, _, names in os.walk(top) for x in names]
    digests = {}
    for path in sorted(filter(os.path.isfile, paths)):
        with open(path, "rb") as file:
            digests[os.path.relpath(path, folder)] = hashlib.sha256(file.read()).hexdigest()
    return digests


def _describe(signature: Any) -> dict[str, Any]:
    tensors = {}
    for role, infos in (("input", signature.inputs), ("output", signature.outputs)):
        for name, info in infos.items():
            dtype = tf.as_dtype(info.dtype).name if info.dtype else "composite"
            shape = tf.TensorShape(info.tensor_shape)
            tensors[f"{role} {name}"] = [dtype, None if shape.rank is None else shape.as_list()]
    return {"method": signature.method_name, "tensors": tensors}


def _serve(call: Call, folder: str, tags: list[str], signatures: dict[str, Any]) -> None:
    config = tf.ConfigProto(allow_soft_placement=True)
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        try:
            tf.saved_model.loader.load(session, tags, folder, clear_devices=True)
        except Exception as error:
            traceback.print_exc()
            call.facts["load_error"] = kind_and_message(error)
            return
        weights = Weights() if call.is_old else None
        for name, signature in signatures.items():
            served = _Signature(session, signature)
            if call.is_old:
                _answer_first(call, name, served, weights)
            elif "number" in call.old_facts.get("answers", {}).get(name, {}):
                _answer_again(call, name, served)


class _Signature:
    """One signature of a loaded export. A sparse tensor counts as its three parts."""

    def __init__(self, session: Any, signature: Any) -> None:
        self.session = session
        self.inputs = self._tensors(signature.inputs)
        self._outputs = self._tensors(signature.outputs)

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        return self.session.run(self._outputs, {x: request[k] for k, x in self.inputs.items()})

    def _tensors(self, infos: Any) -> dict[str, Any]:
        found = {}
        for name, info in sorted(infos.items()):
            tensor = tf.saved_model.get_tensor_from_tensor_info(info, self.session.graph)
            parts = tf.nest.flatten(tensor, expand_composites=True)
            if len(parts) == 1:
                found[name] = parts[0]
            else:
                found.update((f"{name}/{index}", part) for index, part in enumerate(parts))
        return found


def _answer_first(call: Call, name: str, served: _Signature, weights: Any) -> None:
    """Finds a request that the old export answers, and stores it with the answer and its noise."""
    number = len(call.facts["answers"]) + 1
    facts: dict[str, Any] = {}
    call.facts["answers"][name] = facts
    own = None
    if call.settings.requests:
        try:
            own = request_files.read(call.settings.requests, name, served.inputs)
        except ValueError as error:
            call.record.end_script(refusal=f"--requests: {error}")
    facts["is_from_the_file"] = own is not None
    for request in [own] if own else requests.made_up(served.session, served.inputs):
        try:
            answer = served.answer(request)
            break
        except (tf.errors.OpError, ValueError) as error:
            facts["error"] = kind_and_message(error)
    else:
        return
    call.write(f"request-{number}", request)
    call.write(f"answer-{number}", answer)
    start, again = weights.read(served.session), []
    for direction in distances.DIRECTIONS:
        weights.write(served.session, weights.nudged(start, direction))
        again.append(served.answer(distances.nudged_batch(request, direction)))
    weights.write(served.session, start)
    facts.update(number=number, error=None, noise=distances.noise(answer, again))


def _answer_again(call: Call, name: str, served: _Signature) -> None:
    """Stores the answer to the old side's request, if the signature still takes that."""
    number = call.old_facts["answers"][name]["number"]
    request = call.read_old(f"request-{number}") or {}
    if request.keys() != served.inputs.keys():
        return
    try:
        call.write(f"answer-{number}", served.answer(request))
        call.facts["answers"][name] = {"number": number, "error": None}
    except (tf.errors.OpError, ValueError) as error:
        call.facts["answers"][name] = {"error": kind_and_message(error)}
