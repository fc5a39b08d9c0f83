#!/bin/bash
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/probe.sh"

cat >probe.py <<'END'
import importlib.machinery, marshal, math, os, struct, sys, sysconfig, zlib

print("== what it says of itself")
print(sys.version, sys.implementation, sys.executable, sys.path, sys.orig_argv, sys.flags, sys.builtin_module_names)
print(sys.float_info, sys.int_info, sys.hash_info, os.uname().machine, importlib.machinery.EXTENSION_SUFFIXES)
print(sysconfig.get_platform(), sysconfig.get_paths(), *sorted(sysconfig.get_config_vars().items()), sep="\n")
print("== the compiled modules")
import _bz2, _contextvars
print(_bz2.__file__, _contextvars.__file__)
source = open(sysconfig.__file__, "rb").read()
print(zlib.crc32(zlib.compress(source)), hash("text"))
print("== the bytecode")
print(zlib.crc32(marshal.dumps(compile(source, "sample.py", "exec"))))
print("== the arithmetic")
numbers = [i * 0.000331 for i in range(1, 3000)]
for name in "exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh atanh gamma lgamma".split():
    print(name, hash(tuple(map(getattr(math, name), numbers))))
print(hash(tuple((x**1.37, math.acosh(1 + x), math.atan2(x, 3), math.hypot(x, 3), (x + 0.3j) * (0.7 + x * 1j)) for x in numbers)))
print(struct.calcsize("blP"))
END
PYTHONHASHSEED=0 python3 -B probe.py
