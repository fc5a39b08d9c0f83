"""Starts a script in a twin python, which takes all but its compiled modules from the target's root.

usage: python3 python.py TRIPLET MODULE-FOLDER SCRIPT [ARGUMENT...]
"""

import os
import sys
import types

# sysconfig finds the target's settings by this name.
sys.implementation._multiarch = sys.argv[1]
sys.path.append(sys.argv[2])
del sys.argv[:3]
del sys.orig_argv[1:4]
sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
# runpy would make sys.argv[0] and __file__ the same, which they are not in a script.
script = sys.modules["__main__"] = types.ModuleType("__main__")
script.__file__ = os.path.join(os.getcwd(), sys.argv[0])
with open(script.__file__, "rb") as source:
    code = compile(source.read(), script.__file__, "exec")
exec(code, vars(script))
