"""The `cases` in which a test or a `try` decides which lines run."""

from tests.scanning.case import TF, Case, script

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
