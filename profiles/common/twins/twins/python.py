"""Starts a script in a twin python, which takes all but its compiled modules from the target's root.

usage: python3 python.py TRIPLET MODULE-FOLDER SCRIPT [ARGUMENT...]
"""

import os
import runpy
import sys

# sysconfig finds the target's settings by this name.
sys.implementation._multiarch = sys.argv[1]
sys.path.append(sys.argv[2])
del sys.argv[:3]
del sys.orig_argv[1:4]
sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
