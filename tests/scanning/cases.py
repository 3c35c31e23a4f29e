"""Small projects whose lines each end in what must be reported for them, after `#>`.

`tf.gone` and `absent` never existed, so no release of this package will have them.
"""

from tests.scanning.branch_cases import BRANCHES
from tests.scanning.case import TF, Case, script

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
    "what the flag does not mend": script(
        "import string, cPickle\nprint string.letters\nprint string.atol  #> blocker python2",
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
