"""Generates the expressions of the differential trial of NumPy. It runs on Python 3.7."""

import inspect
import itertools
import zlib

import numpy as np

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
USUAL_DTYPES = ["?", "u1", "i4", "i8", "f2", "f4", "f8", "c8"]
NUMBERS = ["True", "2", "-1", "0.5", "2.0"]
LARGE_NUMBERS = ["300", "70000", "2**40", "2**63", "1e10", "1e40", "1j"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "<", "==", "&", "<<"]
EDGES = [
    "NANS('f4')", "NANS('f8')", "np.zeros(0)", "np.zeros((0, 2), 'i4')", "np.ones((1, 1), 'f4')",
    "[3, 1, 2]", "[[1.5, 2], [0, 4]]", "[]", "np.array(['b', 'a', 'b'])", "TIES('i8')",
    "TIES('f4')", "V('O')", "np.arange(8, dtype='f4').reshape(2, 2, 2)",
]  # fmt: skip
# What to try for an optional argument, by its name.
OPTIONS = {
    "axis": ["0", "-1", "None"], "dtype": ["'f4'", "'i4'", "'u1'"], "decimals": ["1", "-1"],
    "ddof": ["1"], "n": ["2"], "k": ["1"], "num": ["7"], "bins": ["3", "'auto'"], "ord": ["1", "2"],
    "weights": ["V('f4')", "V('u1')"], "side": ["'right'"], "kind": ["'mergesort'"],
    "norm": ["'ortho'"], "initial": ["1", "0.5"], "order": ["'F'"], "size": ["3"],
    "interpolation": ["'nearest'", "'lower'", "'midpoint'"], "range": ["(0, 5)"],
    "mode": ["'edge'", "'mean'", "'wrap'", "'same'", "'linear_ramp'"], "rcond": ["1e-3"],
}  # fmt: skip
# These use files or the terminal, change the process, or return memory that nothing has written.
LEFT_OUT = {
    "DataSource", "add_docstring", "add_newdoc", "add_newdoc_ufunc", "byte_bounds", "deprecate",
    "deprecate_with_doc", "disp", "dump", "dumps", "empty", "empty_like", "fromfile", "fromregex",
    "genfromtxt", "get_include", "getbufsize", "info", "load", "loads", "loadtxt", "lookfor",
    "mafromtxt", "masked_all", "masked_all_like", "memmap", "ndarray", "ndfromtxt", "printoptions",
    "recarray", "recfromcsv", "recfromtxt", "chararray", "save", "savetxt", "savez",
    "savez_compressed", "set_numeric_ops", "set_printoptions", "set_string_function", "setbufsize",
    "seterr", "seterrcall", "seterrobj", "show_config", "show_runtime", "source", "test", "tofile",
    "who", "seed", "set_state", "set_bit_generator", "default_rng", "setflags", "setfield",
    "nditer", "nested_iters", "void", "void0", "record", "frombuffer", "fromstring", "ids",
}  # fmt: skip
NAMESPACES = ["np", "np.linalg", "np.fft", "np.random", "np.ma", "np.char", "np.emath"]
WRITERS = [
    "str({})", "repr({})", "str([{}])", "'%s %r' % (({},) * 2)", "'{{}}'.format({})",
    "'{{:.3f}}'.format({})", "'{{:>8}}'.format({})", "'%d' % {}", "json.dumps({})",
    "as_csv([{}])", "as_text([{}])", "str({{'a': {}}})", "int({})", "float({})", "bool({})",
    "hash({})", "round({})", "round({}, 1)", "sum([{}] * 200)", "-{}", "~{}", "abs({})",
    "divmod({}, 2)", "isinstance({}, (int, float))", "list(range(20))[{}]", "[0] * {}",
]  # fmt: skip
PRINTED = [
    "np.arange(2000)", "np.arange(2000.0).reshape(2, -1)", "np.float32(1e7)", "np.float32(1e16)",
    "np.float32(0.1)", "np.float16(2000)", "np.float64(1e-5)", "np.float32([1e7, 2e7])",
    "np.str_('a')", "np.bytes_(b'a')", "np.datetime64('2019-01-01')", "np.timedelta64(3, 's')",
    "np.zeros(2, 'i4,f4')", "np.zeros(2, 'i4,f4')[0]", "np.dtype('f4')", "np.dtype('i4,f4')",
    "np.ma.array([1, 2], mask=[0, 1])", "np.mat([1, 2])", "np.poly1d([1, 2])", "np.float32",
    "np.float64('nan')", "np.bool_", "np.array([[1], [2, 3]])", "np.finfo('f4').eps",
]  # fmt: skip
WRITTEN_OUT = [
    "np.bool is bool", "np.int is int", "np.long is int", "np.float is float", "np.str is str",
    "isinstance(True, np.bool)", "np.long(2.5)", "np.long(2**70)", "np.array([1, 0], np.bool)",
    "np.array([-1, 300], 'u1')", "np.uint8(300)", "np.uint8(-1)", "np.int32(2**31)",
    "np.full(2, -1, 'u1')", "np.full(2, 300, 'u1')", "assigned(V('u1'), 300)",
    "np.pad(V('u1'), 1, 'constant', constant_values=-1)", "np.where(V('?'), V('u1'), 300)",
    "np.linspace(-3, 3, 5, dtype=int)", "np.linspace(3, -4, 9, False, True, 'i4')",
    "np.linspace(np.float32(0), np.float32(1), 3)", "np.logspace(0, 2, 4, dtype=int)",
    "np.arange(np.float32(0), 1, np.float32(0.25))", "np.gradient(M('u1'))",
    "np.linalg.lstsq([[1, 0], [0, 3e-16], [0, 0]], [1, 1, 1])",
    "np.linalg.lstsq([[1, 0], [0, 3e-16], [0, 0]], [1, 1, 1], rcond=None)",
    "np.linalg.solve(np.stack([M('f8'), M('f8').T, M('f8') + 1]), M('f8'))",
    "np.linalg.solve(np.stack([M('f8'), M('f8').T]), M('f8')[:2])",
    "np.linalg.pinv(np.diag([1, 1e-15, 1e-14]))", "np.ogrid[:2, :3]", "np.mgrid[:2, :3]",
    "np.ogrid[:3]", "np.mgrid[np.float32(0):1:np.float32(0.5)]", "np.r_[V('f4'), 1.0]",
    "np.r_[V('u1'), 300]", "np.c_[V('f4'), V('u1')]", "np.r_[np.float32(0):1:3j]",
    "np.unique(M('i8'), True, True, True)", "np.unique(M('i8'), return_inverse=True, axis=0)",
    "np.unique(NANS('f8'), True, True, True)", "np.meshgrid([1, 2], [3], copy=False)",
    "np.meshgrid([1, 2], [3], sparse=True, copy=False)", "np.sign(np.array([3 + 4j, -2j]))",
    "np.can_cast(100, 'u1')", "np.can_cast(0.5, 'f4')", "np.result_type('f4', np.float64(1))",
    "np.issubdtype('f4', float)", "np.issubdtype('i4', int)", "np.issubdtype('i4', np.int)",
    "np.issubdtype('f4', np.float64)", "np.issubdtype('u1', int)", "np.issubdtype('S1', str)",
    "np.issubdtype('f4', 'f8')", "np.issubdtype('?', bool)", "np.issubdtype('i4', bool)",
    "np.dtype('f8') == np.floating", "np.zeros(1, np.integer)", "np.dtype('Float32')",
    "V('i8') == 'a'", "V('i8') != 'a'", "V('i8') == np.ones(2)", "np.array(['a']) == 1",
    "np.array([b'a']) == 'a'", "np.array([b'a']) == np.array(['a'])", "V('i8') == None",
    "M('i8')[[[0, 1], [1, 2]]]", "M('i8')[[slice(1), slice(2)]]", "np.array([1, 'a', 0.5])",
    "np.array([np.float32(0.1), 'a'])", "np.array([np.float32(1), 2.0])",
    "np.array(['0', '']).astype(bool)",
    "np.array(['0', '1']).astype(bool)", "np.float32([0.1]).astype(str)",
    "np.array(['1.5']).astype('f4')",
    "np.loadtxt(['1.5 2'], dtype=int)", "np.loadtxt(['1 2', '3 4'], unpack=True)",
    "np.loadtxt(['a b'], dtype=str)", "np.loadtxt(['a 2'], converters={0: lambda x: x == b'a'})",
    "np.genfromtxt(['a,1', 'b,2'], delimiter=',', dtype=None)",
    "np.genfromtxt(['a,1'], delimiter=',', converters={0: lambda x: float(x == b'a')})",
    "np.fromstring('1 2', sep=' ')", "np.fromstring(b'ab', 'u1')", "np.frombuffer(b'ab', 'u1')",
    "np.random.RandomState(1).permutation(9)", "np.random.RandomState([1, 2]).randn(3)",
    "np.random.choice(9, 4, False, np.arange(9) / 36)", "np.random.randint(0, 200, 5, 'u1')",
    "np.random.randint(2, size=5, dtype=np.bool)", "np.random.randint(5, dtype=np.long)",
    "np.random.multinomial(9, [0.2, 0.8], 2)", "np.random.dirichlet([0.01, 0.02], 2)",
    "np.random.multivariate_normal([0, 0], [[2, 1], [1, 3]], 2)", "np.random.binomial(500, 0.3, 4)",
    "np.random.zipf(1.5, 5)", "np.random.poisson(50, 4)", "np.random.geometric(0.01, 4)",
    "np.random.hypergeometric(50, 40, 30, 4)", "np.random.logseries(0.9, 4)",
    "np.random.vonmises(0, 1e7, 3)", "np.random.rayleigh(2, 3)", "np.random.uniform(3, 1, 2)",
    "np.argsort(np.arange(500) % 3)[:20]", "np.argsort(-np.float32(np.arange(500) % 3))[:20]",
    "(np.arange(500) % 3).argsort()[:20]", "np.argpartition(np.arange(500) * 7 % 501, 5)[:5]",
    "np.percentile(V('f4'), [10, 50])", "np.histogram(V('f4'), 3, normed=True)",
    "np.cross([1, 2], [3, 4])", "np.einsum('i,i', V('u1'), V('u1'))",
    "np.einsum('i,', V('f4'), 2.0)",
    "np.vectorize(lambda x: x * 100)(V('u1'))", "np.apply_along_axis(sum, 0, M('u1'))",
    "np.select([V('?')], [V('f4')])", "np.select([V('?')], [V('u1')], 300)",
    "np.piecewise(V('f4'), [V('?')], [1, 2])", "np.concatenate([V('f4'), [1.0]])",
    "np.concatenate([V('f4'), np.float64(1)], None)", "list(map(np.floor, [1, 2]))",
    "np.floor.reduce", "np.add.reduce(V('u1'))", "np.add.outer(V('u1'), 300)",
    "np.fft.fft(V('f4'))", "np.fft.irfft2(M('c8'))", "np.fft.rfft(V('c8'))", "np.fft.rfft(V('f2'))",
    "np.floor(V('i8'))", "np.ceil(3)", "np.trunc(V('u1'))", "np.fix(V('i4'))", "np.ceil(V('?'))",
    "np.atleast_2d(1, 2)", "np.broadcast_arrays(1, [2, 3])", "np.histogramdd(M('f8'), 2)",
    "np.logspace(S('f4'), 12, 3)", "np.linspace(V('f4'), S('f4'), 2)", "np.sign(S('c8'))",
    "np.hanning(7.5)", "np.hamming(7.5)", "np.blackman(7.5)", "np.bartlett(7.5)", "np.hanning(5)",
    "np.delete(V('i8'), [-1, 0])", "np.delete(V('i8'), V('?'))", "np.delete(M('i8'), -1, 1)",
    "np.unwrap(V('f4'))", "round(S('f4'))", "round(S('f8'))", "round(S('f8'), 1)", "M('u1').ptp(0)",
    "V('i4').newbyteorder()", "with_item(M('i8'), 4, 9)", "with_item(M('i8'), (1, 2), 9)",
    "with_item(M('i8'), 0, 2, 9)", "with_item(Z('i8'), 9)", "np.nan_to_num([np.nan], copy=False)",
    "np.partition(np.arange(500) * 7 % 501, 30)[:30]", "np.argsort(np.arange(12.0) % 2)",
    "pickle.loads(pickle.dumps(np.bool_)) is np.bool_", "np.histogram2d(V('f4'), V('f4'), 2)",
    "np.array([b'0', b'2']).astype(np.bool)", "np.array(['3']).astype('i4', copy=False)",
    "list(map(np.fft.fft, M('f4')))", "pickle.loads(pickle.dumps(np.fft.fft))(V('f4'))",
]  # fmt: skip


def operands(dtypes):
    """Returns a vector, a scalar and a 0-d array of each dtype."""
    return [f"{kind}({dtype!r})" for dtype in dtypes for kind in "VSZ"]


def operators():
    values = [*operands(DTYPES), *NUMBERS, *LARGE_NUMBERS]
    for left, right in itertools.product(values, repeat=2):
        if "(" in left + right:
            for sign in OPERATORS:
                yield sign, f"({left}) {sign} ({right})"
            if left.startswith("V"):
                for name in ("iadd", "imul", "itruediv"):
                    yield name, f"operator.{name}({left}, {right})"


def writing():
    for writer in WRITERS:
        for value in [*operands(DTYPES), *EDGES, *PRINTED]:
            yield writer, writer.format(value)


def argument_lists(is_ufunc):
    """Yields one to three positional arguments, of the kinds that functions take."""
    matrices = [f"M({dtype!r})" for dtype in DTYPES]
    for value in [*operands(DTYPES), *matrices, *NUMBERS, *EDGES]:
        yield [value]
    numbers = [*NUMBERS, *(LARGE_NUMBERS if is_ufunc else ["50"])]
    for dtype in USUAL_DTYPES:
        vector, scalar, zero_d = operands([dtype])
        matrix = f"M({dtype!r})"
        yield [f"[{vector}, {vector}]"]
        yield [f"[{vector}, V('f4')]"]
        for first in (vector, scalar, zero_d, matrix):
            for second in [first, *numbers, "S('f8')", "S('i8')", "V('f4')", "[0, 1]"]:
                yield [first, second]
            if not is_ufunc:  # Its third argument is the output.
                for others in ([first, first], ["1", "3"], ["0.5", "2.5"], [first, "2"]):
                    yield [first, *others]
                yield [first, "S('f8')", "S('f8')"]
                yield ["V('?')", first, "0.5"]
        yield ["2", vector]
        yield ["0.5", scalar]
    for edge in EDGES:
        yield [edge, edge]
        yield [edge, "1"]
    yield from ([], ["2", "3"], ["2", "0.5"], ["-3", "4", "5"], ["0.5", "2", "3"], ["(2, 3)"])


def keywords(function):
    """Yields each optional argument in turn, with a value other than its default."""
    try:
        defaults = {name: x.default for name, x in inspect.signature(function).parameters.items()}
    except (TypeError, ValueError):
        defaults = {"axis": None, "dtype": None, "size": None, "keepdims": False}
    for name, default in defaults.items():
        if isinstance(default, bool) or name in ("keepdims", "density"):
            yield f"{name}={default is not True}"
        for value in OPTIONS.get(name, ()):
            yield f"{name}={value}"


def calls(function):
    """Yields the arguments of each call to try."""
    yield from argument_lists(isinstance(function, np.ufunc))
    for keyword in keywords(function):
        for first in ("V('u1')", "V('f4')", "M('i8')", "M('f4')", "NANS('f8')", "3"):
            for others in ([], ["1"], [first]):
                yield [first, *others, keyword]


def is_tried(name, value):
    return callable(value) and not name.startswith("_") and name not in LEFT_OUT


def functions():
    for namespace in NAMESPACES:
        module = eval(namespace)
        for name in sorted(set(getattr(module, "__all__", dir(module)))):
            function = getattr(module, name, None)
            is_class = isinstance(function, type) and not issubclass(function, np.generic)
            if is_tried(name, function) and not is_class:
                for arguments in calls(function):
                    yield f"{namespace}.{name}", f"{namespace}.{name}({', '.join(arguments)})"


def methods():
    for name in dir(np.ndarray):
        if is_tried(name, getattr(np.ndarray, name)):
            for arguments in filter(None, calls(getattr(np.ndarray, name))):
                if arguments[0][0] in "VSZMNTn":
                    yield f"ndarray.{name}", f"{arguments[0]}.{name}({', '.join(arguments[1:])})"


def every(one_in=1):
    """Yields the name of a function or operator, and an expression that uses it.

    Of those that are generated, `one_in` keeps a sample.
    """
    yield from ((each, each) for each in WRITTEN_OUT)
    for name, expression in itertools.chain(operators(), writing(), functions(), methods()):
        if zlib.crc32(expression.encode()) % one_in == 0:
            yield name, expression
