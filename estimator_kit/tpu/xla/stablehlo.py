"""Makes a JAX function of TensorFlow's HLO, to be called on each device of a `shard_map`."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend import core
from jax.extend.mlir import hlo_to_stablehlo, ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from estimator_kit.tpu.xla.computation import DEVICES_GENERATOR, MARKER_TARGET, Array, Marker

_BETWEEN_DEVICES = 1
_CUSTOM_CALL = "stablehlo.custom_call"
_PRODUCTS = ("stablehlo.convolution", "stablehlo.dot", "stablehlo.dot_general")
_FULL_PRECISION = ("highest", "float32")

_call = core.Primitive("tensorflow_step")
_call.multiple_results = True


def call(
    hlo: bytes,
    arguments: Sequence[Any],
    results: Sequence[Array],
    replacements: Sequence[tuple[Marker, Callable[..., Sequence[Any]]]],
) -> list[Any]:
    """Calls the HLO from within a JAX trace, and returns its first `len(results)` results.

    `replacements` pairs each marker with the JAX function that takes its place.
    """
    return _call.bind(*arguments, step=_Step(hlo, results, replacements))


@dataclasses.dataclass(frozen=True, eq=False)
class _Step:
    hlo: bytes
    results: Sequence[Array]
    replacements: Sequence[tuple[Marker, Callable[..., Sequence[Any]]]]


def _abstract(arrays: Sequence[Array]) -> list[Any]:
    return [jax.core.ShapedArray(each.shape, each.dtype) for each in arrays]


def _lower(context: Any, *arguments: Any, step: _Step) -> list[Any]:
    """Merges the step's module into JAX's, and calls its main function."""
    module, into = ir.Module.parse(hlo_to_stablehlo(step.hlo)), context.module_context
    _rename_functions(module)
    _adapt(module, context, step)
    main = ir.SymbolTable(module.operation)["main"]
    for inherited in ("arg_attrs", "res_attrs"):  # The outer program decides what is donated.
        if inherited in main.attributes:
            del main.attributes[inherited]
    name = mlir.merge_mlir_modules(into.module, "step", module, into.symbol_table)
    callee = {"callee": ir.FlatSymbolRefAttr.get(name)}
    called = ir.Operation.create("func.call", main.type.results, list(arguments), callee)
    return list(called.results)[: len(step.results)]


def _rename_functions(module: Any) -> None:
    """Names each function by its position.

    TensorFlow's names count up through a process, and would hide a program from the caches.
    """
    for number, function in enumerate(module.body.operations):
        if (name := ir.SymbolTable.get_symbol_name(function).value) != "main":
            ir.SymbolTable.replace_all_symbol_uses(name, f"part_{number}", module.operation)
            ir.SymbolTable.set_symbol_name(function, f"part_{number}")


def _adapt(module: Any, context: Any, step: _Step) -> None:
    """Turns TensorFlow's replicas into JAX's partitions, and replaces the markers."""
    wants_full_precision = jax.config.jax_default_matmul_precision in _FULL_PRECISION
    for op in all_ops(module):
        if op.name == "stablehlo.all_reduce":
            channel = context.module_context.new_channel()
            op.attributes["channel_handle"] = stablehlo.ChannelHandle.get(channel, _BETWEEN_DEVICES)
            op.attributes["use_global_device_ids"] = ir.UnitAttr.get()
        elif op.name == "stablehlo.replica_id":
            with ir.InsertionPoint(op):
                replace_op(op, [stablehlo.partition_id()])
        elif op.name == "mhlo.copy":  # StableHLO has none, and XLA adds the copies that it needs.
            replace_op(op, op.operands)
        elif op.name in _PRODUCTS and wants_full_precision:
            highest = stablehlo.PrecisionAttr.get("HIGHEST")
            op.attributes["precision_config"] = ir.ArrayAttr.get([highest, highest])
        elif op.name == "stablehlo.rng_bit_generator" and DEVICES_GENERATOR in str(op.location):
            _use_the_devices_generator(op)
        elif op.name == _CUSTOM_CALL and op.attributes["call_target_name"].value == MARKER_TARGET:
            _replace_marker(
                op, context, *step.replacements[int(op.attributes["backend_config"].value)]
            )


def _use_the_devices_generator(op: Any) -> None:
    """Draws with the device's default algorithm, whose state is two of Philox's three words."""
    (state,), (_, bits) = op.operands, op.results
    if bits.type.shape == [4]:  # With such a draw, TensorFlow mixes the seed into all three.
        return
    with ir.InsertionPoint(op):
        shorter = stablehlo.slice(state, [0], [2], [1])
        algorithm = stablehlo.RngAlgorithmAttr.get("DEFAULT")
        draw = stablehlo.RngBitGeneratorOp(shorter.type, bits.type, algorithm, shorter)
    replace_op(op, [state, draw.output])  # A stateless op has no use for the next state.


def _replace_marker(
    op: Any, context: Any, marker: Marker, replacement: Callable[..., Sequence[Any]]
) -> None:
    own = context.replace(avals_in=_abstract(marker.takes), avals_out=_abstract(marker.gives))
    if not _has_a_client(own.module_context):
        # The calls stay in the program. Their functions go into a list that no compiler is given.
        absent = {"backend": _AbsentClient(*own.module_context.platforms), "host_callbacks": []}
        own = own.replace(module_context=own.module_context.replace(**absent))
    with ir.InsertionPoint(op):
        values = mlir.lower_fun(replacement)(own, *op.operands)
        is_a_tuple = isinstance(op.results[0].type, ir.TupleType)
        replace_op(op, [stablehlo.tuple(values)] if is_a_tuple else values)


def _has_a_client(module_context: Any) -> bool:
    try:
        return module_context.get_backend(optional=True) is not None
    except RuntimeError:  # The GPUs are only described.
        return False


@dataclasses.dataclass(frozen=True)
class _AbsentClient:
    """The client of a program that is lowered for devices that are not there, and cannot run.

    JAX needs a client only to get the runtime's handle on each Python function that a step calls.
    """

    platform: str

    def make_python_callback_from_host_send_and_recv(self, function: Any, *_: Any) -> Any:
        return function


def all_ops(module: Any) -> list[Any]:
    """Returns a module's ops at any depth, each after those that it holds."""
    ops: list[Any] = []

    def note(op: Any) -> Any:
        ops.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(note)
    return ops


def replace_op(op: Any, values: Sequence[Any]) -> None:
    """Deletes an op, and gives its readers these values in place of its results."""
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


_call.def_abstract_eval(lambda *_, step: _abstract(step.results))
mlir.register_lowering(_call, _lower)
