"""Small projects whose lines each end in what must be reported for them, after `#>`.

`tf.gone` and `absent` never existed, so no release of this package will have them.
"""

from typing import NamedTuple

TF = "import tensorflow as tf\n"


class Case(NamedTuple):
    files: dict[str, str]
    arguments: str = "--tf1 main.py"
    run: str = ""
    """What must follow `estimator-kit run` in the first command, with any PYTHONPATH before it."""


def script(code, arguments="--tf1 main.py", run=""):
    return Case({"main.py": TF + code}, arguments, run)


ENTRY_POINTS = {
    "only its imports are followed": Case(
        {
            "main.py": "import used\nfrom pkg.inner import deep\nprint(deep)",
            "used.py": TF
            + "tf.gone  #> blocker missing\nif __name__ == '__main__':\n  tf.gone  #> note missing",
            "unused.py": TF + "tf.gone\nprint 1",
            "pkg/__init__.py": "import absent  #> blocker not-installed",
            "pkg/inner/deep.py": "from .. import late",
            "pkg/late.py": TF + "tf.gone  #> blocker missing",
        }
    ),
    "functions that nothing reaches": Case(
        {
            "main.py": TF
            + """import lib
from lib import passed, Plain
from starred import *
def main(_):
    lib.called(), print(passed), Plain().used(), from_star(), getattr(lib, "by_string")
def unused():
    import never_loaded
    tf.gone  #> note missing
if __name__ == "__main__":
    tf.app.run()""",
            "never_loaded.py": TF + "tf.gone",
            "starred.py": TF + "def from_star(): tf.gone  #> blocker missing",
            "lib.py": TF
            + """import atexit
__all__ = ["uncalled"]
def called(): inner(), Hook()
def inner(): tf.gone  #> blocker missing
def passed(): tf.gone  #> blocker missing
def by_string(): tf.gone  #> blocker missing
def uncalled(name="uncalled"): tf.gone  #> note missing
@atexit.register
def registered(): tf.gone  #> blocker missing
@tf.function
def wrapped(): tf.gone  #> note missing
class Plain:
    def __init__(self): tf.gone  #> blocker missing
    def used(self): tf.gone  #> blocker missing
    def spare(self): tf.gone  #> note missing
class Hook(tf.train.SessionRunHook):
    def begin(self): tf.gone  #> blocker missing
class Base:
    def __init__(self): tf.gone  #> note missing
class Unused(Base, tf.gone):  #> blocker missing
    def begin(self): tf.gone  #> note missing""",
        }
    ),
    "a module or registry that is asked by name": Case(
        {
            "main.py": """import sys, importlib, nets, models
getattr(nets, sys.argv[1])()
importlib.import_module(sys.argv[2])  #> note not-followed""",
            "nets.py": TF + "def small(): tf.gone  #> blocker missing",
            "models.py": TF
            + """class Base:
    def __init_subclass__(cls): pass
class Model(Base):
    def build(self): tf.gone  #> blocker missing""",
        }
    ),
    "a library's functions all count": script("def model_fn():\n  tf.gone  #> blocker missing"),
    "what is sure to be imported": script(
        """import os, sys
import absent  #> blocker not-installed
import google.absent  #> blocker not-installed
from scipy.misc import gone  #> blocker missing
if "NO_SUCH_VARIABLE" not in os.environ:
    import absent_by_default  #> blocker not-installed
else:
    import absent_otherwise  #> note not-installed
def main():
    import absent_in_main  #> blocker not-installed
    if len(sys.argv) > 1:
        import absent_for_an_option  #> note not-installed
        return
    import absent_after_a_return  #> note not-installed
main()"""
    ),
    "a file that was never generated": Case(
        {
            "main.py": """from protos import train_pb2  #> blocker missing
from protos import NAME, there
import protos.nowhere  #> blocker missing""",
            "protos/__init__.py": "NAME = 1",
            "protos/there.py": "",
        }
    ),
    "a circle of imports": Case(
        {
            "main.py": "import a\na.f()",
            "a.py": TF + "import b\ndef f(): b.g()",
            "b.py": "from a import *\ndef g(): tf.gone  #> blocker missing",
        }
    ),
    "an installed library's start": Case(
        {
            "main.py": "import old_library\nprint(old_library)",
            "../installed/old_library/__init__.py": "\n"
            + TF
            + "import absent  #> blocker not-installed\ndef spare(): tf.gone",
        }
    ),
}

BRANCHES = {
    "tests of TensorFlow's version": script(
        """from distutils.version import LooseVersion
from packaging import version
if tf.__version__.startswith("2."):
    tf.gone
else:
    from tensorflow.python.util.tf_export import gone  #> blocker missing
major, minor = [int(x) for x in tf.__version__.split(".")[:2]]
if (major, minor) >= (1, 14): tf.gone  #> blocker missing
if LooseVersion(tf.VERSION) < "1.9": tf.gone
LEAST = "1.13"
if version.parse(tf.version.VERSION) > version.parse(LEAST): tf.gone  #> blocker missing
if tf.__version__ < "1.9": tf.gone  #> blocker missing
api = tf.compat.v2 if int(tf.__version__[0]) > 1 else tf
api.Session
if major == 1 and input(): tf.gone  #> blocker missing
if major == 2 and input(): tf.gone
if input().tf_version > 1: tf.gone  #> note missing
def main():
    if major == 1:
        return
    tf.gone
main()"""
    ),
    "tests of Python, of names and of constants": script(
        """import sys, six, typing
if sys.version_info[0] < 3: import cPickle
if sys.version_info.major == 3: tf.gone  #> blocker missing
text = unicode if six.PY2 else str
if typing.TYPE_CHECKING: import absent
if sys.platform == "no such system": import absent
if hasattr(tf, "gone"): tf.gone
if hasattr(tf, "Session"): tf.gone  #> blocker missing
if "gone" not in dir(tf): tf.gone  #> blocker missing
if hasattr(input(), "name"): tf.gone  #> blocker missing
if False: tf.gone
count = 0
for _ in input(): count += 1
if six.PY3 and count: tf.gone  #> blocker missing
print(text)"""
    ),
    "tests in another file": Case(
        {
            "main.py": TF
            + """import compat
from compat import IS_TF2, at_least
if IS_TF2: tf.gone
if not compat.IS_TF2: tf.gone  #> blocker missing
if at_least("2.0"): tf.gone
if at_least("1.14"): tf.gone  #> blocker missing
if compat.is_changed: tf.gone  #> blocker missing
print(compat.change())""",
            "compat.py": TF
            + """from packaging.version import Version
IS_TF2 = tf.__version__ >= "2"
is_changed = IS_TF2
def at_least(wanted):
    "Compares."
    return Version(tf.__version__) >= Version(wanted)
def change():
    global is_changed
    is_changed = True""",
        }
    ),
    "try": Case(
        {
            "main.py": TF
            + """try:
    from tensorflow.python.ops import gone  #> note missing
except ImportError:
    from tensorflow.python.ops import also_gone  #> blocker missing
try:
    from tensorflow.python.ops import math_ops
except ImportError:
    from tensorflow.python.ops import gone
try:
    import absent  #> note not-installed
    HAS_IT = True
except ImportError:
    HAS_IT = False
if HAS_IT: tf.gone
try:
    import absent  #> blocker not-installed
except ImportError:
    raise SystemExit("Install it")
try:
    tf.gone  #> blocker missing
except ImportError:
    pass
try:
    import optional
except ImportError:
    pass
try:
    import cPickle as pickle
    range = xrange
except ImportError:
    import pickle
try:
    a = 1
    b = 2
    c = 3
    tf.gone(a, b, c)  #> blocker missing
except Exception as error:
    print(error)""",
            "optional.py": "import absent  #> note not-installed",
        }
    ),
    "code that refuses a version": script(
        'assert tf.__version__ >= "1.4"  #> blocker version-test\nprint(1)'
    ),
    "code that asks for 1.x": script(
        """if not tf.__version__.startswith("1."):
    raise RuntimeError("For 1.x")  #> blocker needs-tf1
tf.gone  #> blocker missing""",
        "main.py",
        "--tf1 main.py",
    ),
    "code for both needs no flag": script(
        'if tf.__version__ >= "2": tf = tf.compat.v1\nelse: tf.contrib\nprint(tf.Session)',
        "main.py",
        "main.py",
    ),
}

CALLS = {
    "arguments": script(
        """from sklearn.model_selection import KFold
tf.reduce_sum(1, keep_dims=True), tf.add(*input()), tf.add(1, **input())
tf.reduce_sum(1, keeps=True)  #> blocker missing
tf.add(1)  #> blocker missing
tf.add(1, 2, "name", 4)  #> blocker missing
tf.add(1, 2, x=1)  #> blocker missing
KFold(n_folds=3)  #> blocker missing
optimizer = tf.train.GradientDescentOptimizer(0.1)
optimizer.minimize(1, var_list=[]), optimizer.set_by_its_constructor(a=1)
optimizer.minimize(1, variables=[])  #> blocker missing
print(optimizer)"""
    ),
}

_IDIOMS = """import random, pickle, itertools, numpy as np
sizes = map(int, "8,4".split(","))  #> blocker python2
len(sizes)
zip([1], [2])[0]  #> blocker python2
np.array(filter(None, [1]))  #> blocker python2
tf.estimator.DNNClassifier(hidden_units=map(int, "8"), feature_columns=[])  #> blocker python2
map(print, [1])  #> blocker python2
order = range(3)  #> blocker python2
random.shuffle(order)
table = {}
table.keys()[0]  #> blocker python2
table.keys() + [1]  #> blocker python2
table.iteritems()  #> blocker python2
half = len(table) / 2  #> note python2
[1, 2][:half]  #> blocker python2
sorted([1], cmp=max)  #> blocker python2
pickle.load(open("a"))  #> blocker python2
itertools.izip  #> blocker python2
pairs = zip([1], [2])
list(pairs)
list(pairs)  #> note python2
class Old:  #> note python2
    def __nonzero__(self): pass
print(Old)"""

PYTHON_2 = {
    "idioms": script(_IDIOMS, run="--tf1 --python2 main.py"),
    "the flag mends them": script(
        _IDIOMS.replace("#>", "#"), "--tf1 --python2 main.py", "--tf1 --python2 main.py"
    ),
    "the rest of such a file is judged": script(
        """print "a"  #> blocker python2
if tf.__version__.startswith("2"): tf.gone
def main(): tf.gone  #> blocker missing
if __name__ == "__main__": main()""",
        "main.py",
        "--tf1 --python2 main.py",
    ),
    "an implicit relative import": Case(
        {
            "main.py": "import pkg.a\nprint(pkg)",
            "pkg/__init__.py": "",
            "pkg/a.py": "import b  #> blocker python2",
            "pkg/b.py": TF + "tf.gone  #> blocker missing",
        },
        run="--tf1 --python2 main.py",
    ),
    "what Python 3 takes too": script(
        """from six.moves import xrange
sizes = list(map(int, "8"))
len(sizes), range(3)[1], len(range(3)), len(sizes) / 2, xrange(2)
hparams = input()
hparams.values()["rate"], input().op.values()[0]
sizes += map(int, "4")
print(sizes)""",
        run="--tf1 main.py",
    ),
    "a slip in Python 3 is no reason for the flag": script(
        'print(f"{1}", xrange(2))  #> blocker python2', run="--tf1 main.py"
    ),
}

_MAIN = "\nif __name__ == '__main__':\n  print('ran')"
_PACKAGE = {"trainer/__init__.py": "", "trainer/model.py": ""}
LAUNCHES = {
    "a package": Case(
        _PACKAGE | {"trainer/task.py": "import trainer.model" + _MAIN}, "trainer", "-m trainer.task"
    ),
    "a relative import": Case(
        _PACKAGE | {"trainer/task.py": "from . import model" + _MAIN},
        "trainer/task.py",
        "-m trainer.task",
    ),
    "a module by its name": Case(
        _PACKAGE | {"trainer/__main__.py": "print('ran')"}, "-m trainer", "-m trainer"
    ),
    "a sibling": Case(
        _PACKAGE | {"trainer/task.py": "import model" + _MAIN}, "trainer", "trainer/task.py"
    ),
    "a package in a folder": Case(
        {"src/app/__init__.py": "", "src/app/b.py": "", "src/app/a.py": "import app.b" + _MAIN},
        "src/app/a.py",
        "PYTHONPATH=src -m app.a",
    ),
    "a sibling and the root": Case(
        {"tools/a.py": "import b, common" + _MAIN, "tools/b.py": "", "common.py": ""},
        "tools/a.py",
        "PYTHONPATH=. tools/a.py",
    ),
    "its own path": Case(
        {
            "bin/a.py": "import os, sys\n"
            "sys.path.append(os.path.join(os.path.dirname(__file__), '..', 'lib'))\n"
            "import common" + _MAIN,
            "lib/common.py": "",
        },
        "bin/a.py",
        "bin/a.py",
    ),
}

OTHERS = {
    "the code installs the kit itself": Case(
        {
            "main.py": "import estimator_kit\nestimator_kit.install(tf1=True)\n"
            + TF
            + "tf.Session()"
        },
        "main.py",
    ),
    "a folder with programs for both": Case(
        {
            "new.py": TF + "tf.random.Generator" + _MAIN,
            "old.py": TF + "tf.Session  #> blocker needs-tf1" + _MAIN,
        },
        ".",
        "new.py",
    ),
}

ALL = ENTRY_POINTS | BRANCHES | CALLS | PYTHON_2 | LAUNCHES | OTHERS
