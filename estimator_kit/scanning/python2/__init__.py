"""Finds what only Python 2 ran.

- `syntax` finds what Python 3 cannot parse, and rewrites it so that the rest can be read.
- `idioms` finds what parses, and then fails or means something else.
- `advice` decides from those whether the code should run with `--python2`. `converter` tells
  what that flag leaves broken.

This file lists the modules that Python 3 has renamed, and the names that it has dropped.
"""

import re

from estimator_kit.compat.legacy.python2 import choice

FLAG = choice.FLAG
KIND = "python2"

MODULES = {
    "__builtin__": "builtins", "BaseHTTPServer": "http.server", "commands": "subprocess",
    "ConfigParser": "configparser", "cookielib": "http.cookiejar", "copy_reg": "copyreg",
    "cPickle": "pickle", "cStringIO": "io", "HTMLParser": "html.parser", "httplib": "http.client",
    "Queue": "queue", "sets": "set", "SimpleHTTPServer": "http.server", "StringIO": "io",
    "SocketServer": "socketserver", "thread": "threading", "Tkinter": "tkinter",
    "urllib2": "urllib.request", "urlparse": "urllib.parse",
}  # fmt: skip
# What the modules that remain have lost. The probe says whether one is missing, and this says why.
LOST_NAMES = re.compile(
    r"itertools\.i[a-z_]+|string\.[a-z_]+|sys\.(maxint|setdefaultencoding|exc_clear)"
    r"|urllib\.(url\w+|(un)?quote\w*|pathname2url)|os\.getcwdu|types\.\w+Type|operator\.i?div"
)
