"""Hands a lowered `shard_map` to GSPMD, XLA's older partitioner, in place of Shardy.

Shardy refuses a size that depends on the data, such as that of `tf.boolean_mask`, and from 0.12 on
JAX annotates a program only for Shardy. XLA takes GSPMD wherever it finds that one's annotations.
"""

from typing import Any

from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from estimator_kit.tpu.xla.stablehlo import all_ops, replace_op

_SHARDY, _GSPMD = "sdy.sharding", "mhlo.sharding"
_OWN = "{manual}"  # Each device has a value of its own, which XLA leaves alone.


def annotate(module: Any, devices: int) -> None:
    """Replaces Shardy's annotations in a module whose main function is one `shard_map`.

    Each argument and result must be either alike on all devices, or split along its first axis.
    """
    with module.context, ir.Location.unknown():
        for op in all_ops(module):
            if op.name == "sdy.manual_computation":
                _inline(op, devices)
            elif op.name == "sdy.mesh":
                op.erase()
            elif _SHARDY in op.attributes:  # A call to the host.
                del op.attributes[_SHARDY]
                op.attributes[_GSPMD] = ir.StringAttr.get(_OWN)


def _inline(op: Any, devices: int) -> None:
    """Puts a `shard_map`'s body in its place, between conversions to and from a device's part."""
    main, (body,) = op.parent, op.regions[0].blocks
    *work, end = body.operations
    arguments, results = [], []
    with ir.InsertionPoint(op):
        for whole, part in zip(op.operands, body.arguments, strict=True):
            sharding = _sharding(whole.type, part.type, devices)
            marked = _convert("Sharding", whole, whole.type, sharding)
            part.replace_all_uses_with(_convert("SPMDFullToShardShape", marked, part.type, _OWN))
            arguments.append(sharding)
        for each in work:
            each.operation.move_before(op)
        values = []
        for whole, part in zip(op.results, end.operands, strict=True):
            sharding = _sharding(whole.type, part.type, devices)
            marked = _convert("Sharding", part, part.type, _OWN)
            values.append(_convert("SPMDShardToFullShape", marked, whole.type, sharding))
            results.append(sharding)
    replace_op(op, values)
    _restate(main, "arg_attrs", arguments)
    _restate(main, "res_attrs", results)


def _sharding(whole: Any, part: Any, devices: int) -> str:
    """Returns in GSPMD's notation how an array of the type `whole` falls into such parts."""
    if whole == part:
        return "{replicated}"
    tiles = [devices] + [1] * (whole.rank - 1)
    return f"{{devices=[{','.join(map(str, tiles))}]<=[{devices}]}}"


def _convert(target: str, value: Any, result_type: Any, sharding: str) -> Any:
    call = stablehlo.CustomCallOp([result_type], [value], call_target_name=target)
    call.attributes[_GSPMD] = ir.StringAttr.get(sharding)
    return call.result


def _restate(function: Any, attribute: str, shardings: list[str]) -> None:
    """Gives each of a function's arguments, or each of its results, its annotation for GSPMD."""
    restated = []
    for old, sharding in zip(function.attributes[attribute], shardings, strict=True):
        others = {each.name: each.attr for each in old if each.name != _SHARDY}
        restated.append(ir.DictAttr.get(others | {_GSPMD: ir.StringAttr.get(sharding)}))
    function.attributes[attribute] = ir.ArrayAttr.get(restated)
