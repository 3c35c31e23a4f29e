"""Tensors' operators, shapes, graphs, distributions, linear operators and the smaller modules.

A line of `objects.txt` is a whole program: statements with `; ` between them, then an expression.
"""

import operator  # noqa: F401

import numpy as np
import tensorflow as tf

from tests.differential import inputs, observing, tables, variations

_PROGRAMS = tables.read("objects.txt")
_DISTRIBUTIONS = tables.read("distributions.txt")
_METHODS = {
    "tf.distributions": (
        "mean() stddev() variance() mode() entropy() covariance() batch_shape event_shape dtype "
        "prob(x) log_prob(x) cdf(x) log_cdf(x) survival_function(x) log_survival_function(x) "
        "quantile(x) sample(2,seed=3) kl_divergence(it) cross_entropy(it)"
    ),
    "tf.linalg": (
        "to_dense() shape dtype diag_part() trace() determinant() log_abs_determinant() matmul(x) "
        "matmul(x,adjoint=True) matvec(x[:,0]) solve(x) solvevec(x[:,0]) add_to_tensor(1.0) "
        "inverse().to_dense() adjoint().to_dense() cholesky().to_dense() matmul(it).to_dense() "
        "is_square is_self_adjoint is_non_singular is_positive_definite shape_tensor()"
    ),
}
_OPERATORS = (
    "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "lt", "le", "gt", "ge",
    "and_", "or_", "xor", "eq", "ne",
)  # fmt: skip
_OPERANDS = (
    "tensor(3, 3), tensor(3, 3)",
    "tensor(3, 3), 2",
    "2, tensor(3, 3)",
    "tensor(3, 3), 0.5",
    "0.5, tensor(3, 3)",
    "array(3, 3), tensor(3, 3)",
    "tensor(3, 3), array(3, 3, dtype='float64')",
    "variable(3, 3), 3",
    "3, variable(3, 3, resource=True)",
    "tensor(3, 3), [1, 2, 3]",
    "ragged(2, 0, 1), 2",
    "sparse(3, 3), tensor(3, 3)",
    "tensor(3, 3), tf.constant([1]).shape[0]",
)


def names():
    return [*(f"operator.{each}" for each in _OPERATORS), *_DISTRIBUTIONS, *_PROGRAMS]


def calls(name, accepts):
    for call in _plain_calls(name):
        if tf.executing_eagerly() and not accepts(call):
            call = call.replace("tf.", "tf.compat.v1.")
        yield call
        if not accepts(call):
            continue
        dtypes = ("float16", "int32", "int64", "uint8", "bool") if "operator." in name else ()
        yield from variations.of_inputs(call, ("float64", *dtypes), ("ties",), ("batch",))


def _plain_calls(name):
    if name.startswith("operator."):
        return [f"{name}({operands})" for operands in _OPERANDS]
    if name in _PROGRAMS:
        return [f'program("""{line}""")' for line in _PROGRAMS[name]]
    methods = _METHODS[name.rpartition(".")[0]]
    made = [line.split(" @ ") for line in _DISTRIBUTIONS[name]]
    return [f"answers_of({name}({given}), {x}, {methods!r})" for given, x in made]


def program(text):
    *statements, last = text.split("; ")
    namespace = {**globals(), **{each: getattr(inputs, each) for each in inputs.__all__}}
    exec("\n".join(statements), namespace)
    return eval(last, namespace)


def answers_of(it, x, methods):
    """Returns what each of the methods gives, or that there is no answer."""
    found = {}
    for method in methods.split():
        try:
            found[method] = eval(f"it.{method}", {"it": it, "x": x})
        except (NotImplementedError, ValueError, AttributeError):
            found[method] = "no answer"
    return found


def within(context, function):
    with context:
        return function()


def now(fetches, feeds=None):
    return observing.session().run(fetches, feeds)


def raised(function):
    """Returns the name of the error that a function raises."""
    try:
        function()
    except Exception as error:
        return type(error).__name__
    return None


def positive(*shape):
    return np.float32(0.5) + 2 * inputs.tensor(*shape, values="unit")
