"""Real GPU code from clang, and the containers that no compiler at hand writes."""

import hashlib
import re
import shutil
import struct
import subprocess
import zlib

import pytest

from support.machines import write_recipe

KERNEL = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((global)) void NAME(int *p) { *p = 42; }
"""
BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
HOST_LABEL = "host-x86_64-unknown-linux--"


def tool(name, version=22):
    """An LLVM program, by Debian's name or by Arch's."""
    path = shutil.which(f"{name}-{version}") or (version == 22 and shutil.which(name))
    if not path:
        pytest.skip(f"{name}-{version} is not installed")
    return path


def run(*argv, **options):
    return subprocess.run([str(word) for word in argv], check=True, capture_output=True, **options).stdout


def compile_hip(output, targets, *flags, version=22, cpu="riscv64", env=None):
    output.parent.mkdir(parents=True, exist_ok=True)
    source = output.with_name(output.name + ".hip")
    source.write_text(KERNEL)
    name = "kernel_" + re.sub(r"\W", "_", output.stem)
    run(tool("clang++", version), f"--target={cpu}-linux-gnu", "-nogpuinc", "-nogpulib", "-O2", "-fPIC",
        f"-DNAME={name}", *(f"--offload-arch={target}" for target in targets), *flags, "-c", source, "-o", output,
        env=env)
    source.unlink()
    return output


def code_object(output, target, *flags, **options):
    return compile_hip(output, [target], "--cuda-device-only", "--no-gpu-bundle-output", *flags, **options)


def link(output, *inputs):
    output.parent.mkdir(parents=True, exist_ok=True)
    run(tool("ld.lld"), "-shared", *inputs, "-o", output)
    return output


# Debian 13's runtime knows nothing newer.
OLD_CODE = "-mcode-object-version=5"


def loadable_library(output, targets, bundles=1, cpu="x86_64"):
    return link(output, *(compile_hip(output.with_name(f"part{number}.o"), targets, OLD_CODE, f"-cuid={number}",
                                      cpu=cpu)
                          for number in range(bundles)))


def unloadable_object(output, target):
    """Well-formed, but its kernel uses a variable that nothing defines."""
    source = output.with_suffix(".ll")
    source.write_text("""@absent = external addrspace(1) global i32
        define amdgpu_kernel void @kernel() { store i32 42, ptr addrspace(1) @absent ret void }
        !llvm.module.flags = !{!0}
        !0 = !{i32 1, !"amdhsa_code_object_version", i32 500}""")
    run(tool("clang"), "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-fPIC", "-c", source,
        "-o", output.with_suffix(".o"))
    return link(output, output.with_suffix(".o"))


def code_recipe(folder, files, settings="", name="sample"):
    """Ships ready files named k.*, and so needs no compiler in its root."""
    body = 'options=(!debug !strip)\npackage() { install -Dm644 "$startdir"/k.* -t "$pkgdir/usr/lib/sample"; }'
    return write_recipe(folder, body, name, {**files, "pkgferry.conf": f"[port]\n{settings}\n"})


def bundle(entries):
    """A plain bundle of a host entry and the (label, code) pairs."""
    entries = [(HOST_LABEL, b""), *entries]
    offset = 32 + sum(24 + len(label) for label, _ in entries)
    table = b""
    for label, code in entries:
        table += struct.pack("<QQQ", offset, len(code), len(label)) + label.encode()
        offset += len(code)
    return BUNDLE_MAGIC + struct.pack("<Q", len(entries)) + table + b"".join(code for _, code in entries)


def label(target):
    return f"hipv4-amdgcn-amd-amdhsa--{target}"


def compressed_header(version, method, stream_size, raw_size, digest=bytes(8)):
    start = b"CCOB" + struct.pack("<HH", version, ["zlib", "zstd"].index(method))
    if version == 1:
        return start + struct.pack("<I", raw_size) + digest
    if version == 2:
        return start + struct.pack("<II", 24 + stream_size, raw_size) + digest
    return start + struct.pack("<QQ", 32 + stream_size, raw_size) + digest


def compress(raw, version, method, raw_size=None):
    stream = zlib.compress(raw) if method == "zlib" else run("zstd", "-c", input=raw)
    size = len(raw) if raw_size is None else raw_size
    return compressed_header(version, method, len(stream), size, hashlib.md5(raw).digest()[:8]) + stream


def package(output, files, pkginfo="pkgname = sample\narch = riscv64\n"):
    """A pacman package of `files`, which maps paths to bytes or to files."""
    tree = output.with_name(output.name + ".tree")
    for path, content in {".PKGINFO": pkginfo.encode(), **files}.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            (tree / path).write_bytes(content)
        else:
            run("cp", "--sparse=always", content, tree / path)
    run("bsdtar", "-caf", output, "-C", tree, *sorted(entry.name for entry in tree.iterdir()))
    shutil.rmtree(tree)
    return output
