"""Makes a twin python answer as the target's. The disguise runs this before python can import from files.

Modules, sysconfig's data and wheel tags then come from the target's root by the target's names, and the disguise
loads the twin of each compiled module.
"""

import _imp
import marshal
import posix
import sys

QUESTION = """import _imp, marshal, sys
marshal.dump((sys.version, sys.implementation._multiarch, _imp.extension_suffixes()), open(sys.argv[1], "wb", 0))"""


def ask_target() -> "tuple[str, str, list[str]]":
    """The emulated python is asked once in a sandbox."""
    program = posix.readlink("/proc/self/exe")
    path = "/dev/shm/.pkgferry-" + program.rpartition("/")[2]
    if not posix.access(path, posix.R_OK):
        partial = f"{path}.{posix.getpid()}"
        child = posix.posix_spawn(program, [program, "-ISBc", QUESTION, partial], {"PKGFERRY_TWINS": "off"})
        try:
            posix.waitpid(child, 0)
        except ChildProcessError:  # It has ended, but the build ignores SIGCHLD.
            pass
        posix.rename(partial, path)
    file = posix.open(path, posix.O_RDONLY)
    answer = posix.read(file, 4096)
    posix.close(file)
    return marshal.loads(answer)


sys.version, sys.implementation._multiarch, suffixes = ask_target()
_imp.extension_suffixes = suffixes.copy
