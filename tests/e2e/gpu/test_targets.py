"""`pkgferry targets`, on code that clang compiles here and on some that nvcc wrote."""

import json
import os
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest
from support import CHECKOUT, PLAIN_PKGFERRY, pkgferry
from support.gpu_code import (bundle, code_object, compile_hip, compress, compressed_header, label, link, package,
                              run, tool)

THREE = ["gfx1100", "gfx906:xnack-", "gfx90a:sramecc+:xnack+"]
NVCC = CHECKOUT / "tests/fixtures/nvidia/code"


def targets(*arguments):
    """The report, with the exit status and standard error added."""
    result = pkgferry("targets", "--json", *arguments)
    report = json.loads(result.stdout)
    assert report.get("ok", False) == (result.returncode == 0), result.stderr
    return {**report, "status": result.returncode, "stderr": result.stderr}


def listed(report):
    return {Path(file["path"]).name: file["targets"] for file in report["files"]}


def findings(report, kind):
    return [finding for finding in report["findings"] if finding["kind"] == kind]


def write(path, data):
    path.write_bytes(data)
    return path


def peak_megabytes(*arguments):
    result = subprocess.run(["time", "-f", "%M", PLAIN_PKGFERRY, "targets", "--json", *arguments], capture_output=True,
                            text=True)
    return json.loads(result.stdout), int(result.stderr.split()[-1]) / 1024


def host_object(path, cpu, source="int f(void) { return 1; }"):
    run(tool("clang"), f"--target={cpu}-linux-gnu", "-fPIC", "-x", "c", "-c", "-", "-o", path, input=source.encode())
    return path


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu-code")
    plain = compile_hip(folder / "plain.o", THREE)
    packed = compile_hip(folder / "packed-v3.o", THREE, "--offload-compress")
    older = compile_hip(folder / "packed-v2.o", THREE, "--offload-compress",
                        env={**os.environ, "COMPRESSED_BUNDLE_FORMAT_VERSION": "2"})
    single = compile_hip(folder / "a-source-file-with-wrong-flags.o", ["gfx1100"])
    link(folder / "mixed.so", packed, plain, older)
    link(folder / "uneven.so", plain, single)
    run(tool("llvm-ar"), "rc", folder / "uneven.a", plain, single)
    run(tool("llvm-ar"), "rc", "--format=bsd", folder / "uneven-bsd.a", plain, single)
    compile_hip(folder / "rdc.o", THREE, "-fgpu-rdc", "--no-offload-new-driver")
    compile_hip(folder / "new-driver-rdc.o", THREE, "-fgpu-rdc", "--offload-new-driver")
    compile_hip(folder / "new-driver.o", THREE, "--offload-new-driver", cpu="x86_64")
    compile_hip(folder / "bundle.co", THREE, "--cuda-device-only")
    compile_hip(folder / "generic.o", ["gfx11-generic", "gfx9-4-generic:sramecc+"])
    compile_hip(folder / "spirv.o", ["amdgcnspirv"], "-use-spirv-backend")
    code_object(folder / "bare.spv", "amdgcnspirv", "-use-spirv-backend")
    for target in ["gfx1100", "gfx1030", "gfx90a:xnack+"]:
        code_object(folder / f"{target.replace(':', '-')}.hsaco", target)
    return folder


@pytest.fixture(scope="module")
def gfx1100(made):
    return (made / "gfx1100.hsaco").read_bytes()


# Formats


@pytest.mark.parametrize("name, expected, bundles", [
    ("plain.o", THREE, 1),
    ("packed-v2.o", THREE, 1),
    ("packed-v3.o", THREE, 1),
    ("mixed.so", THREE, 3),
    ("uneven.a", THREE, 2),
    ("uneven-bsd.a", THREE, 2),
    ("rdc.o", THREE, 1),
    ("new-driver-rdc.o", THREE, 1),
    ("new-driver.o", THREE, 1),
    ("bundle.co", THREE, 1),
    ("generic.o", ["gfx11-generic", "gfx9-4-generic:sramecc+"], 1),
    ("spirv.o", ["amdgcnspirv"], 1),
    ("bare.spv", ["amdgcnspirv"], 1),
    ("gfx90a-xnack+.hsaco", ["gfx90a:xnack+"], 1),
])
def test_lists_what_clang_wrote(made, name, expected, bundles):
    report = targets(made / name)
    assert report["files"] == [{"path": str(made / name), "targets": expected, "bundles": bundles}]
    assert report["ok"] and report["findings"] == []


def test_agrees_with_llvm_readelf(made):
    listing = run(tool("llvm-readelf"), "--offloading", made / "uneven.so", text=True)
    (file,) = targets(made / "uneven.so")["files"]
    assert file["targets"] == sorted(set(re.findall(r"--(gfx\S+)", listing)))
    assert file["bundles"] == listing.count("host-")


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_compressed_form_ends_where_the_next_bundle_starts(made, tmp_path, version, method):
    raw = (made / "bundle.co").read_bytes()
    one = write(tmp_path / "one.co", compress(raw, version, method))
    assert label("gfx1100") in run(tool("clang-offload-bundler"), "--list", "--type=o", f"--input={one}", text=True)
    several = write(tmp_path / "several.co", one.read_bytes() * 2 + bytes(7) + raw)
    assert targets(several)["files"] == [{"path": str(several), "targets": THREE, "bundles": 3}]


def test_partial_link_of_new_driver_objects_keeps_source_files_apart(made, tmp_path):
    single = compile_hip(tmp_path / "single.o", ["gfx1100"], "-fgpu-rdc", "--offload-new-driver")
    run(tool("ld.lld"), "-r", made / "new-driver-rdc.o", single, "-o", tmp_path / "both.o")
    assert targets("--expect", ",".join(THREE), tmp_path / "both.o")["missing"] == THREE[1:]


def test_offload_binary_version_2(tmp_path, gfx1100):
    """No compiler here writes it, so it is laid out as LLVM's OffloadBinary.h says."""
    strings = b"triple\0amdgcn-amd-amdhsa\0arch\0gfx1100\0"
    table = struct.pack("<6Q", 160, 167, 17, 185, 190, 7)
    entries = struct.pack("<HHIQQQQ", 1, 4, 0, 112, 2, 160 + len(strings), len(gfx1100))
    entries += struct.pack("<HHIQQQQ", 0, 4, 1, 112, 0, 0, 0)
    body = entries + table + strings + gfx1100
    file = write(tmp_path / "v2.bin", b"\x10\xff\x10\xad" + struct.pack("<IQQQ", 2, 32 + len(body), 32, 2) + body)
    assert listed(targets(file)) == {"v2.bin": ["gfx1100"]}


def test_old_code_object_versions(tmp_path):
    bare = code_object(tmp_path / "v3.hsaco", "gfx906:xnack-", "-mcode-object-version=3", version=15)
    bundled = compile_hip(tmp_path / "v3.o", ["gfx906"], "-mcode-object-version=3", version=15)
    obsolete = code_object(tmp_path / "v2.hsaco", "gfx803", "-mcode-object-version=2", version=15)
    report = targets(bare, bundled, obsolete)
    assert listed(report) == {"v3.hsaco": ["gfx906:sramecc+:xnack-"], "v3.o": ["gfx906"]}
    assert [(item["path"], item["kind"]) for item in report["findings"]] == [(str(obsolete), "uninspected")]


def test_every_processor_that_clang_knows_is_read_from_its_flags(tmp_path):
    listing = subprocess.run([tool("clang"), "--target=amdgcn", "--print-supported-cpus"], capture_output=True,
                             text=True)
    names = sorted(set(re.findall(r"^\s+(gfx\S+)", listing.stdout + listing.stderr, re.M)))
    assert len(names) > 50
    assembler = tool("llvm-mc")
    for name in names:
        run(assembler, "-triple=amdgcn-amd-amdhsa", f"-mcpu={name}", "-filetype=obj", "-o", tmp_path / name, input=b"")
    assert listed(targets(tmp_path)) == {name: [name] for name in names}


def test_a_processor_newer_than_the_table_goes_by_its_label(tmp_path, gfx1100):
    future = gfx1100[:48] + b"\x7f" + gfx1100[49:]
    report = targets(write(tmp_path / "a.co", bundle([(label("gfx1400"), future)])), write(tmp_path / "b.co", future))
    assert report["ok"] and listed(report) == {"a.co": ["gfx1400"], "b.co": ["unknown-0x7f"]}


def test_extended_section_numbers(made, tmp_path):
    source = "".join(f'.section .s{i},"a"\n.byte 1\n' for i in range(66000))
    source += f'.section .hip_fatbin,"a"\n.incbin "{made / "bundle.co"}"\n'
    run(tool("llvm-mc"), "-triple=powerpc64", "-filetype=obj", "-o", tmp_path / "big-endian.o", input=source.encode())
    assert listed(targets(tmp_path / "big-endian.o")) == {"big-endian.o": THREE}


def test_magics_among_a_programs_strings_are_not_code(made, tmp_path):
    source = f'asm(".section .rodata\\n.incbin \\"{made / "bundle.co"}\\"");'
    shader = write(tmp_path / "shader.spv", b"\x03\x02\x23\x07\0\0\1\0\x0b\0\x08\0" + bytes(8))
    report = targets(host_object(tmp_path / "runtime.o", "riscv64", source), shader)
    assert report["ok"] and report["files"] == []


def test_split_debug_files_are_neither_code_nor_a_fault(made, tmp_path):
    for name in ["mixed.so", "gfx1030.hsaco"]:
        run(tool("llvm-objcopy"), "--only-keep-debug", made / name, tmp_path / f"{name}.debug")
    report = targets("--expect", ",".join(THREE), made / "mixed.so", tmp_path)
    assert report["ok"] and list(listed(report)) == ["mixed.so"]
    assert len(findings(report, "debug-file")) == 2


def test_what_cannot_be_inspected_is_named_and_is_neither_fine_nor_empty(made, tmp_path):
    """The kpack file has the marks that rocm-kpack leaves: no data in .hip_fatbin, and its own section."""
    run(tool("llvm-objcopy"), "--set-section-type=.hip_fatbin=8", made / "mixed.so", tmp_path / "emptied.so")
    run(tool("llvm-objcopy"), f"--add-section=.rocm_kpack_ref={__file__}", tmp_path / "emptied.so",
        tmp_path / "split.so")
    compile_hip(tmp_path / "lto.o", ["gfx1100"], "-flto", "--no-offload-new-driver")
    write(tmp_path / "x_gfx1100.kpack", b"KPAK" + bytes(60))
    write(tmp_path / "gfx90a.kdb", b"SQLite format 3\0")
    report = targets("--expect", "gfx1100", tmp_path)
    named = {Path(item["path"]).name: item["text"] for item in findings(report, "uninspected")}
    assert set(named) == {entry.name for entry in tmp_path.iterdir()} and "kpack" in named["split.so"]
    assert (report["status"], report["missing"], findings(report, "no-gpu-code")) == (1, [], [])
    assert targets("--expect", "gfx1100", "--except", "*", tmp_path)["ok"]


@pytest.mark.parametrize("suffix", [".pkg.tar.zst", ".pkg.tar.xz", ".pkg.tar.gz", ".pkg.tar", ".zip"])
def test_packages(made, tmp_path, suffix):
    files = {"usr/lib/libé x.so": made / "mixed.so", "usr/share/doc/README": b"text"}
    archive = package(tmp_path / f"sample{suffix}", files)
    assert targets(archive)["files"] == [
        {"path": "usr/lib/libé x.so", "package": str(archive), "targets": THREE, "bundles": 3}]


def test_debian_packages(made, tmp_path):
    data = package(tmp_path / "data.tar.xz", {"usr/lib/a.so": made / "mixed.so"})
    run("ar", "rcS", tmp_path / "a.deb", write(tmp_path / "debian-binary", b"2.0\n"), data)
    assert listed(targets(tmp_path / "a.deb")) == {"a.so": THREE}


def test_a_folder_opens_its_packages_and_follows_no_link(made, tmp_path):
    package(tmp_path / "a.pkg.tar.zst", {"usr/lib/a.so": made / "mixed.so"})
    write(tmp_path / "a.pkg.tar.zst.sig", b"signature")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "link.so").symlink_to(made / "mixed.so")
    os.mkfifo(tmp_path / "pipe")
    report = targets(tmp_path)
    assert report["ok"] and listed(report) == {"a.so": THREE}


# Verdicts


@pytest.mark.parametrize("name, expect, verdicts", [
    ("plain.o", "gfx90a:xnack+:sramecc+; gfx1100", {"gfx1100": "exact", "gfx90a:sramecc+:xnack+": "exact"}),
    ("plain.o", "gfx906 gfx1101", {"gfx1101": "missing", "gfx906": "partial"}),
    ("generic.o", "gfx1151,gfx1200,gfx942", {"gfx1151": "covered", "gfx1200": "missing", "gfx942": "partial"}),
    ("spirv.o", "gfx1201", {"gfx1201": "spirv"}),
])
def test_verdicts(made, name, expect, verdicts):
    report = targets("--expect", expect, made / name)
    missing = [target for target, verdict in verdicts.items() if verdict in ("partial", "missing")]
    assert [row["verdicts"] for row in report["table"]] == [verdicts]
    assert (report["missing"], report["status"]) == (missing, 1 if missing else 0)


@pytest.mark.parametrize("name", ["uneven.so", "uneven.a", "uneven-bsd.a"])
def test_each_bundle_is_judged_by_itself(made, name):
    report = targets("--expect", "gfx1100,gfx906:xnack-", made / name)
    assert report["missing"] == ["gfx906:xnack-"] and report["extra"] == ["gfx90a:sramecc+:xnack+"]
    assert "in 1 of 2 bundles" in report["stderr"]
    assert ("a-source-file-with-wrong-flags.o" in report["stderr"]) == name.endswith(".a")


@pytest.mark.parametrize("exception, missing", [
    ("*/uneven.so", []),
    ("*@gfx906", ["gfx1030"]),
    ("*@gfx906:xnack+", ["gfx1030", "gfx906:xnack-"]),
    ("other.so", ["gfx1030", "gfx906:xnack-"]),
])
def test_exceptions(made, exception, missing):
    assert targets("--expect=gfx1030,gfx906:xnack-", "--except", exception, made / "uneven.so")["missing"] == missing


def test_tensile_files_are_judged_by_their_union_within_one_package(made, tmp_path, gfx1100):
    at = "opt/rocm/lib/rocblas/library/"
    one = {at + "TensileLibrary_Type_SS_gfx1100.co": compress(bundle([(label("gfx1100"), gfx1100)]), 2, "zstd"),
           at + "TensileLibrary_lazy_gfx1100.dat": b"index", at + "TensileLibrary_lazy_gfx1030.dat.zlib": b"index"}
    both = package(tmp_path / "both.pkg.tar", {**one, at + "Kernels.so-000-gfx1030.hsaco": made / "gfx1030.hsaco"})
    report = targets("--expect", "gfx1030,gfx1100", both)
    assert report["ok"] and report["findings"] == []
    assert [(row["path"], row["files"]) for row in report["table"]] == [(at, 2)]

    short = package(tmp_path / "short.pkg.tar", {
        **one, at + "Kernels.so-000-gfx1101.hsaco": gfx1100,
        at + "Kernels.so-000-gfx90a-xnack+.hsaco": made / "gfx90a-xnack+.hsaco"})
    report = targets("--expect", "gfx1030,gfx1100", both, short)
    assert report["missing"] == ["gfx1030"]
    assert sorted(item["text"] for item in findings(report, "tensile")) == [
        "Tensile has code for gfx90a, but no index by which to load it",
        "Tensile has this index for gfx1030, but no code",
        "its name says gfx1101, but it has no code for that"]


@pytest.mark.parametrize("claim, code, text", [
    ("gfx1030", "gfx1100.hsaco", "holds code for gfx1100"),
    ("gfx90a:xnack-", "gfx90a-xnack+.hsaco", "holds code for gfx90a:xnack+"),
    ("gfx1100", "plain.o", "is not AMD GPU code"),
    ("gfx1100", "uneven.a", "holds no code"),
])
def test_a_label_that_the_code_belies(made, tmp_path, claim, code, text):
    file = write(tmp_path / "lie.co", bundle([(label(claim), (made / code).read_bytes())]))
    assert targets(file)["status"] == 1
    report = targets("--expect", claim, file)
    assert report["missing"] == [claim] and text in findings(report, "mislabelled")[0]["text"]


@pytest.mark.parametrize("how", ["--strip-all", "--strip-unneeded", "--strip-sections"])
def test_a_code_object_without_its_symbol_table_is_an_error(made, tmp_path, how):
    run(tool("llvm-strip"), how, made / "gfx1100.hsaco", "-o", tmp_path / "loose.hsaco")
    raw = bundle([(label("gfx1100"), (tmp_path / "loose.hsaco").read_bytes())])
    write(tmp_path / "plain.co", raw)
    write(tmp_path / "packed.co", compress(raw, 3, "zstd"))
    report = targets(tmp_path)
    assert report["status"] == 1 and len(findings(report, "stripped")) == len(report["findings"]) == 3
    assert targets("--except", "*", tmp_path)["ok"]


def test_stripping_a_host_library_or_debug_information_does_no_harm(made, tmp_path):
    run(tool("llvm-strip"), "--strip-all", made / "mixed.so", "-o", tmp_path / "a.so")
    run(tool("llvm-strip"), "--strip-debug", made / "gfx1100.hsaco", "-o", tmp_path / "b.hsaco")
    report = targets(tmp_path)
    assert report["findings"] == [] and len(report["files"]) == 2


def test_the_compilers_default_and_no_code_at_all_are_explained(tmp_path):
    assert "never reached the compiler" in targets("--expect=gfx1100", compile_hip(tmp_path / "a.o", []))["stderr"]
    cpu_only = host_object(tmp_path / "b.o", "riscv64")
    report = targets("--expect=gfx1100", cpu_only)
    assert report["missing"] == ["gfx1100"] and "no GPU code at all" in report["stderr"]
    assert pkgferry("targets", cpu_only).stdout == "No GPU code was found.\n"


def test_the_table_for_people(made):
    result = pkgferry("targets", "--expect", "gfx1100,gfx906", "plain.o", "generic.o", cwd=made)
    assert [line.split() for line in result.stdout.splitlines()[:3]] == [
        ["FILE", "gfx1100", "gfx906"], ["plain.o", "exact", "partial"], ["generic.o", "covered", "missing"]]


@pytest.mark.parametrize("arguments, text", [
    (["--expect", "gfx1O30", "."], "Did you mean gfx1030?"),
    (["--expect", "", "."], "is empty"),
    (["--except", "*@navi", "."], "the exception '*@navi'"),
    (["--arch", "z80", "."], "unknown architecture"),
    (["--root", ".", "."], "no pacman database"),
    (["absent.so"], "cannot read absent.so"),
    (["/dev/null"], "neither a file nor a folder"),
])
def test_bad_usage(tmp_path, arguments, text):
    result = pkgferry("targets", *arguments, cwd=tmp_path)
    assert result.returncode == 2 and text in result.stderr


# NVIDIA


def test_agrees_with_cuobjdump():
    expected = {}
    for name, kind, arch in map(str.split, NVCC.with_suffix(".txt").read_text().splitlines()):
        expected.setdefault(name, []).append(arch if kind == "elf" else arch.replace("sm", "compute"))
    report = targets(*(NVCC / name for name in expected))
    assert len(expected) == 5 and listed(report) == {name: sorted(found) for name, found in expected.items()}
    assert report["findings"] == []


def test_loose_cubins_and_code_that_is_not_compiled_yet():
    report = targets(NVCC / "sm_80.cubin", NVCC / "sm_90a.cubin", NVCC / "lto.fatbin")
    assert listed(report) == {"sm_80.cubin": ["sm_80"], "sm_90a.cubin": ["sm_90a"]}
    assert [(Path(item["path"]).name, item["kind"]) for item in report["findings"]] == [("lto.fatbin", "uninspected")]


def cuda_library(path, *names):
    source = '.section .nv_fatbin,"a"\n' + "".join(f'.balign 256\n.incbin "{NVCC / name}"\n' for name in names)
    run(tool("llvm-mc"), "-triple=riscv64", "-filetype=obj", "-o", path.with_suffix(".o"), input=source.encode())
    return link(path, path.with_suffix(".o"))


@pytest.mark.parametrize("name", ["linked.fatbin", "linked-zstd.fatbin", "linked-lz4.fatbin"])
def test_the_empty_cubin_that_nvcc_adds_when_it_links_is_not_code(tmp_path, name):
    report = targets("--expect=sm_90", cuda_library(tmp_path / "a.so", name))
    assert report["ok"] and [(file["targets"], file["bundles"]) for file in report["files"]] == [(["sm_90"], 1)]


def test_verdicts_on_nvidias_code(tmp_path):
    uneven = cuda_library(tmp_path / "uneven.so", "zstd.fatbin", "sm_80.fatbin")
    report = targets("--expect=sm_80,sm_86,sm_90", uneven, NVCC / "ptx.fatbin")
    assert [list(row["verdicts"].values()) for row in report["table"]] == [["exact", "covered", "missing"], ["ptx"] * 3]
    assert "no code for sm_90 in 1 of 2 bundles" in report["stderr"] and len(findings(report, "ptx-only")) == 1


def test_a_target_binds_only_its_vendors_code_but_some_must_be_there(made):
    both = made / "plain.o", NVCC / "rdc.o"
    assert targets("--expect=gfx1100", *both)["ok"]
    assert [row["verdicts"] for row in targets("--expect=gfx1100,sm_90", *both)["table"]] == [
        {"gfx1100": "exact"}, {"sm_90": "exact"}]
    for file, lacking in zip(both, ["sm_90", "gfx1100"]):
        report = targets("--expect=gfx1100,sm_90", file)
        assert (report["status"], report["missing"]) == (1, [lacking])


@pytest.mark.parametrize("damage, text", [
    (lambda raw: raw[:-1], "runs past the end"),
    (lambda raw: patch(raw, 6, 0, 2), "is not a fat binary"),
    (lambda raw: patch(raw, 20, 0, 4), "smaller than its own header"),
    (lambda raw: patch(raw, 24, 2**64 - 64), "runs past the end"),
    (lambda raw: patch(raw, 44, 7, 4), "claims code for sm_7"),
    (lambda raw: patch(raw, 32, 100, 4), "is corrupt"),
    (lambda raw: raw + b"junk" * 10, "fat binary 2: "),
])
def test_damaged_fat_binaries(tmp_path, damage, text):
    report = targets(write(tmp_path / "bad", damage((NVCC / "lz4.fatbin").read_bytes())))
    assert report["status"] == 2 and text in report["stderr"]


# Host code


def test_elf_files_of_the_wrong_machine(made, tmp_path):
    stray = host_object(tmp_path / "stray.o", "x86_64")
    run(tool("llvm-ar"), "rc", tmp_path / "lib.a", made / "plain.o", stray)
    archive = package(tmp_path / "a.pkg.tar.zst", {
        "usr/lib/good.so": made / "mixed.so", "usr/lib/gpu.hsaco": made / "gfx1100.hsaco",
        "usr/lib/filter.o": host_object(tmp_path / "bpf.o", "bpf"), "usr/lib/lib.a": tmp_path / "lib.a",
        "usr/lib/firmware/core.elf": host_object(tmp_path / "32.o", "riscv32")})
    report = targets("--arch", "riscv64", archive)
    assert {item["path"]: item["text"] for item in report["findings"]} == {
        "usr/lib/lib.a": "member stray.o: built for x86_64, not for riscv64",
        "usr/lib/firmware/core.elf": "built for riscv32, not for riscv64"}
    assert report["status"] == 1
    assert targets("-a", "riscv64", "--except", "/usr/lib/firmware", "--except", "*.a", archive)["ok"]
    assert [item["severity"] for item in targets(archive)["findings"]] == ["warning", "warning"]


@pytest.mark.parametrize("rpath, fault", [
    ("$ORIGIN/../../opt/lib:/opt/rocm/lib:/usr/lib", None),
    ("/usr/lib:/build/x/src/lib", "'/build/x/src/lib' points into the build's folders"),
    ("/usr/../home/lib", "'/usr/../home/lib' is outside the root's"),
    ("${ORIGIN}/../../../lib", "leads out of the root"),
    ("/usr/lib:", "'' depends on the folder"),
])
def test_rpaths(made, tmp_path, rpath, fault):
    files = {f"usr/lib/{tags}.so": link(tmp_path / tags, made / "plain.o", f"--{tags}-new-dtags", "-rpath", rpath)
             for tags in ["enable", "disable"]}
    report = targets(package(tmp_path / "a.pkg.tar", files))
    assert report["ok"] and len(report["findings"]) == (2 if fault else 0)
    assert all(item["kind"] == "rpath" and fault in item["text"] for item in report["findings"])


def test_needed_libraries(made, tmp_path):
    names = ["libown.so.1", "libsibling.so.1", "libdeep.so.2", "libundeclared.so.3", "libnowhere.so", "libc.so.6"]
    stubs = {name: link(tmp_path / name, made / "plain.o", "-soname", name) for name in names}
    user = link(tmp_path / "user.so", made / "packed-v3.o", *stubs.values())
    for name, more, library in [("direct", "%PROVIDES%\nvirtual=1\n\n%DEPENDS%\ndeep>=2\n", "libdirect.so"),
                                ("deep", "%DEPENDS%\ndirect\n", "libdeep.so.2"), ("tool", "", "libundeclared.so.3")]:
        entry = tmp_path / f"root/var/lib/pacman/local/{name}-1-1"
        entry.mkdir(parents=True)
        (entry / "desc").write_text(f"%NAME%\n{name}\n\n{more}")
        (entry / "files").write_text(f"%FILES%\nusr/\nusr/lib/\nusr/lib/{library}\n")
    main = package(tmp_path / "main.pkg.tar", {"usr/lib/user.so": user, "usr/lib/libown.so.1": b""},
                   "pkgname = main\ndepend = virtual\ndepend = sibling=1-1\n")
    sibling = package(tmp_path / "sibling.pkg.tar", {"usr/lib/libsibling.so.1": b""}, "pkgname = sibling\n")
    report = targets("--root", tmp_path / "root", main, sibling)
    assert [item["text"] for item in report["findings"]] == [
        "needs libnowhere.so, which neither the package nor its dependencies provide",
        "needs libundeclared.so.3, which neither the package nor its dependencies provide; add tool to depends"]


# Hostile files


def patch(data, offset, number, size=8):
    return data[:offset] + number.to_bytes(size, "little") + data[offset + size:]


def bomb(raw, zeros, claim):
    """A compressed bundle whose zstd frame holds `raw` and then that many zeros."""
    block = 128 << 10
    stream = (b"\x28\xb5\x2f\xfd\0\x38" + (len(raw) << 3).to_bytes(3, "little") + raw +
              ((block << 3 | 2).to_bytes(3, "little") + b"\0") * (zeros // block) + b"\1\0\0")
    return compressed_header(3, "zstd", len(stream), claim) + stream


SECOND_ENTRY = 32 + 24 + len("host-x86_64-unknown-linux--")
HOSTILE = {
    "magic cut": (lambda raw: raw[:20], "runs past the end"),
    "table cut": (lambda raw: raw[:60], "runs past the end"),
    "code cut": (lambda raw: raw[:-1], "runs past the end"),
    "entry count": (lambda raw: patch(raw, 24, 2**63), "entries"),
    "label length": (lambda raw: patch(raw, 48, 2**64 - 1), "claims a label"),
    "offset that wraps": (lambda raw: patch(raw, SECOND_ENTRY, 2**64 - 8), "runs past the end"),
    "offset into the table": (lambda raw: patch(raw, SECOND_ENTRY, 8), "overlaps"),
    "size less than the code": (lambda raw: patch(raw, SECOND_ENTRY + 8, 100), "section table runs past"),
    "junk after": (lambda raw: raw + b"junk" * 10, "bundle 2: its data is not an offload bundle"),
    "stream cut": (lambda raw: compress(raw, 1, "zlib")[:-9], "cut short"),
    "total too large": (lambda raw: patch(compress(raw, 3, "zstd"), 8, 2**40), "runs past the end"),
    "total of zero": (lambda raw: patch(compress(raw, 3, "zstd"), 8, 0), "smaller than its own header"),
    "raw size too large": (lambda raw: compress(raw, 2, "zstd", len(raw) + 1), "less data"),
    "wrong method": (lambda raw: patch(compress(raw, 2, "zstd"), 6, 0, 2), "zlib data is corrupt"),
    "future version": (lambda raw: patch(compress(raw, 3, "zstd"), 4, 9, 2), "format 9"),
    "nested": (lambda raw: compress(compress(raw, 3, "zstd"), 3, "zstd"), "not an offload bundle"),
    "honest bomb": (lambda raw: bomb(patch(raw, SECOND_ENTRY + 8, 2**35), 2**35, 2**35 + len(raw)), "bomb"),
    "lying bomb": (lambda raw: bomb(raw, 2**35, len(raw)), "more data"),
    "padded bomb": (lambda raw: bomb(raw, 2**27, 2**27 + len(raw)), "its entries end at"),
    "ar member": (lambda raw: b"!<arch>\n" + b"a.o/".ljust(48) + b"9999999999`\n" + raw, "runs past the end"),
    "offload binary": (lambda raw: b"\x10\xff\x10\xad" + struct.pack("<IQQQ", 1, 0, 0, 40), "runs past the end"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_files_are_named(tmp_path, gfx1100, name):
    damage, text = HOSTILE[name]
    report = targets(write(tmp_path / "bad.co", damage(bundle([(label("gfx1100"), gfx1100)]))))
    assert report["status"] == 2
    assert re.search(rf"{tmp_path}/bad\.co: .*{text}", report["stderr"]), report["stderr"]


def test_one_damaged_file_hides_no_other(made, tmp_path):
    archive = package(tmp_path / "a.pkg.tar.zst", {
        "usr/lib/a\x1b[2J.so": (made / "mixed.so").read_bytes()[:-100], "usr/lib/b.so": made / "mixed.so"})
    report = targets(archive)
    assert listed(report) == {"b.so": THREE} and len(findings(report, "damaged")) == 1
    assert "a.pkg.tar.zst: usr/lib/a" in report["stderr"] and "\x1b" not in report["stderr"]


@pytest.mark.parametrize("kept", [0, 3, 100, 600_000])
def test_a_package_that_is_cut_short(tmp_path, kept):
    archive = package(tmp_path / "a.pkg.tar.zst", {"usr/share/noise": random.Random(1).randbytes(1 << 20)})
    os.truncate(archive, kept)
    report = targets("--except", "*", archive)
    assert report["status"] == 2 and f"{archive}: the archive cannot be read" in report["stderr"]


@pytest.mark.parametrize("window_log, most", [(23, 64), (27, 64 + 128)])
def test_only_a_streams_window_is_held_in_memory(made, tmp_path, gfx1100, window_log, most):
    """zstd's --long gives the stream a window of 128 MiB, as clang does for a large bundle."""
    padded = gfx1100 + random.Random(1).randbytes(1 << 20) * 100
    raw = bundle([(label("gfx1100"), padded), (label("gfx1030"), (made / "gfx1030.hsaco").read_bytes())])
    stream = run("zstd", "-1", f"--long={window_log}", "-c", input=raw)
    large = write(tmp_path / "large.so", (made / "mixed.so").read_bytes())
    os.truncate(large, 200 << 20)
    archive = package(tmp_path / "a.pkg.tar.zst", {
        "long.co": compressed_header(3, "zstd", len(stream), len(raw)) + stream, "large.so": large})
    report, megabytes = peak_megabytes(archive)
    assert report["ok"] and listed(report) == {"long.co": ["gfx1030", "gfx1100"], "large.so": THREE}
    assert megabytes < most


def test_offsets_past_4_gib(tmp_path, gfx1100):
    raw = bundle([(label("gfx1100"), gfx1100)])
    with open(tmp_path / "sparse.co", "wb") as file:
        file.write(patch(raw, SECOND_ENTRY, 5 << 30)[:-len(gfx1100)])
        file.seek(5 << 30)
        file.write(gfx1100)
    assert listed(targets(tmp_path / "sparse.co")) == {"sparse.co": ["gfx1100"]}
