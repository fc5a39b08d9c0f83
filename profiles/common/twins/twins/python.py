"""Makes a twin python answer as the target's. The disguise runs this before python can import from files.

Modules, sysconfig's data and wheel tags then come from the target's root by the target's names, and the disguise
loads the twin of each compiled module.
"""

import _imp
import marshal
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType

QUESTION = """import _imp, _locale, marshal, sys
answer = sys.version, sys.implementation._multiarch, _imp.extension_suffixes(), _locale.CHAR_MAX, 1e999 - 1e999
marshal.dump(answer, open(sys.argv[1], "wb", 0))"""


def ask_target() -> "tuple[str, str, list[str], int, float]":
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


def mend_yaml() -> None:
    """The disguise calls this, so that not every user of PyYAML is emulated."""
    sys.modules["yaml.constructor"].SafeConstructor.nan_value = computed_nan


def mend_locale(module: "ModuleType") -> None:
    own_max, own_localeconv = module.CHAR_MAX, module.localeconv

    def mended(value: object) -> object:
        if isinstance(value, list):
            return [mended(item) for item in value]
        return char_max if value == own_max else value

    module.CHAR_MAX = char_max
    module.localeconv = lambda: {key: mended(value) for key, value in own_localeconv().items()}


def with_targets_constants(execute: "Callable[[ModuleType], int]") -> "Callable[[ModuleType], int]":
    def execute_and_mend(module: "ModuleType") -> int:
        result = execute(module)
        name = getattr(module, "__name__", "")
        if name == "_locale":
            mend_locale(module)
        elif name == "mmap":
            vars(module).pop("MAP_32BIT", None)
        elif name.startswith(("_sqlite3", "_test", "_tracemalloc")):
            # The disguise sees this, and hands the call to the target's python.
            posix.open(f"/run/pkgferry/twin-kit/cannot/{name}", posix.O_RDONLY)
        return result

    return execute_and_mend


sys.version, sys.implementation._multiarch, suffixes, char_max, computed_nan = ask_target()
_imp.exec_builtin, _imp.exec_dynamic = map(with_targets_constants, (_imp.exec_builtin, _imp.exec_dynamic))
_imp.extension_suffixes = suffixes.copy
