"""Messages of failing tools, written for these tests. The line marked with » is the key line."""

FAILURES = [
    ("unsupported-arch", "In file included from a.c:2:\n»cfg.h:40:2: error: #error \"Unknown CPU\"\n   40 | #error \"Unknown CPU\""),
    ("unsupported-arch", "»tick.h:9:2: error: write a counter for this CPU\n    9 | #error write a counter for this CPU"),
    ("unsupported-arch", "CMake Error at cmake/cpu.cmake:31 (message):\n»  Unsupported architecture: riscv64\n\n"
                         "-- Configuring incomplete, errors occurred!"),
    ("unsupported-arch", "»configure: error: CPU loongarch64 is not supported"),
    ("unsupported-arch", "»go: unsupported GOOS/GOARCH pair linux/loong64"),
    ("unsupported-arch", "»crash.c:51:30: error: ‘mcontext_t’ has no member named ‘gregs’"),
    ("x86-only-flag", "»g++: error: unrecognized command-line option ‘-msse4.2’"),
    ("x86-only-flag", "»clang: error: unsupported option '-mavx2' for target 'riscv64-unknown-linux-gnu'"),
    ("x86-only-flag", "»cc1: error: '-march=native': ISA string must begin with rv32 or rv64"),
    ("x86-only-flag", "»cc1plus: error: ‘-fcf-protection=full’ is not supported for this target"),
    ("x86-only-header", "»util.cc:4:10: fatal error: immintrin.h: No such file or directory\ncompilation terminated."),
    ("x86-only-header", "»os.cpp:21:10: fatal error: 'cpuid.h' file not found"),
    ("x86-only-header", "»/usr/lib/clang/17/include/immintrin.h:14:2: error: \"This header is only meant to be used on x86 and x64 architecture\""),
    ("arch-specific-asm", "spin.c: Assembler messages:\n»spin.c:12: Error: unrecognized opcode `rep nop'"),
    ("arch-specific-asm", "»t.c:3:26: error: invalid output constraint '=a' in asm"),
    ("arch-specific-asm", "»locks.h:80:9: error: '_mm_pause' was not declared in this scope"),
    ("missing-syscall", "»io.c:7:17: error: use of undeclared identifier '__NR_open'"),
    ("missing-syscall", "# example.org/daemon\n»./fd.go:31:17: undefined: syscall.Dup2"),
    ("missing-libatomic", "»ld.lld: error: undefined symbol: __atomic_fetch_add_16\nclang: error: linker command failed with exit code 1"),
    ("missing-libatomic", "error: linking with `cc` failed: exit status: 1\n»  = note: /usr/bin/ld: q.o: undefined reference to `__atomic_exchange_1'\n"
                          "error: could not compile `q` (bin \"q\") due to 1 previous error"),
    ("float-abi-mismatch", "»/usr/bin/ld: blob.o: can't link soft-float modules with double-float modules\ncollect2: error: ld returned 1 exit status"),
    ("wrong-machine-object", "»/usr/bin/ld: vendor/libx.a(x.o): Relocations in generic ELF (EM: 62)"),
    ("wrong-machine-object", "»ld.lld: error: host.o is incompatible with elf64-littleriscv"),
    ("wrong-machine-object", "»/bin/sh: line 1: tools/protoc: cannot execute binary file: Exec format error"),
    ("script-error", "»OSError: [Errno 8] Exec format error: '/opt/rocm/bin/hipcc.bat'"),
    ("outdated-config-guess", "»configure: error: cannot guess build type; you must specify one"),
    ("relocation-truncated", "»ld.lld: error: big.o:(.text+0x8): relocation R_RISCV_PCREL_HI20 out of range: 600000 is not in [-524288, 524287]"),
    ("unsupported-relocation", "»/usr/bin/ld: s.o: relocation R_RISCV_HI20 against `a local symbol' can not be used when making a shared object; recompile with -fPIC"),
    ("unsupported-relocation", "»ld.lld: error: a.o:(.debug_rnglists+0x1): unknown relocation (60) against symbol .L1"),
    ("riscv-vector", "»dot.c:9:3: error: unknown type name 'vfloat32m1_t'"),
    ("riscv-vector", "»k.S:4: Error: unrecognized opcode `vsetvli t0,a0,e8', extension `v' or `zve64x' or `zve32x' required"),
    ("unknown-target-triple", "»error: unknown target triple 'riscv64gc-unknown-linux-gnu'"),
    ("unknown-target-triple", "»error: unable to create target: 'No available targets are compatible with triple \"riscv64-unknown-linux-gnu\"'"),
    ("rust-target-unknown", "error: failed to run `rustc` to learn about target-specific information\n"
                            "»  error: Error loading target specification: Could not find specification for target \"riscv64-unknown-linux-gnu\"."),
    ("unsupported-gpu-target", "»clang++: error: invalid target ID 'gfx1250'; format is a processor name followed by features"),
    ("unsupported-gpu-target", "»clang: error: cannot find ROCm device library for gfx1151; provide its path via '--rocm-path'"),
    ("unsupported-gpu-target", "»clang: error: unsupported HIP gpu architecture: gfx950"),
    ("rocm-path-not-found", "»clang: error: cannot find ROCm device library; provide its path via '--rocm-path'"),
    ("rocm-path-not-found", "CMake Error at CMakeDetermineHIPCompiler.cmake:150 (message):\n»  Failed to find ROCm root directory."),
    ("missing-dependency", "»error: target not found: rocm-llvm\n==> ERROR: 'pacman' failed to install missing dependencies."),
    ("missing-dependency", "»/bin/sh: line 1: xxd: command not found\nmake: *** [Makefile:8: blob.h] Error 127"),
    ("missing-dependency", "»meson.build:14:10: ERROR: Dependency \"libdrm\" not found, tried pkgconfig and cmake"),
    ("missing-dependency", "»/usr/bin/ld: cannot find -lnuma: No such file or directory\ncollect2: error: ld returned 1 exit status"),
    ("missing-dependency", "checking for zlib... no\n»configure: error: zlib is required"),
    ("cmake-missing-package", "-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)\nCMake Warning at a.cmake:1 (find_package):\n"
                              "  Could not find a package configuration file provided by \"extra\"\n\n"
                              "CMake Error at FindPackageHandleStandardArgs.cmake:230 (message):\n»  Could NOT find LibElf (missing: LIBELF_LIBRARIES)"),
    ("tool-too-old", "CMake Error at CMakeLists.txt:1 (cmake_minimum_required):\n»  CMake 3.30 or higher is required.  You are running version 3.25.1"),
    ("tool-too-old", "»error: package `clap v4.5.0` cannot be built because it requires rustc 1.74 or newer"),
    ("download-404", "»curl: (22) The requested URL returned error: 404\n==> ERROR: Failure while downloading https://example.org/a.tar.gz"),
    ("checksum-mismatch", "==> Validating source files with sha256sums...\n»    a.tar.gz ... FAILED\n    b.patch ... Passed\n"
                          "==> ERROR: One or more files did not pass the validity check!"),
    ("pgp-unknown-key", "==> Verifying source file signatures with gpg...\n»    a.tar.gz ... FAILED (unknown public key 0123456789ABCDEF)\n"
                        "==> ERROR: One or more PGP signatures could not be verified!"),
    ("missing-source-file", "»==> ERROR: fix.patch was not found in the build directory and is not a URL."),
    ("patch-fails", "patching file src/a.c\n»Hunk #1 FAILED at 12.\n1 out of 1 hunk FAILED -- saving rejects to file src/a.c.rej"),
    ("oom-kill", "»c++: fatal error: Killed signal terminated program cc1plus\ncompilation terminated."),
    ("oom-kill", "»LLVM ERROR: out of memory\nPLEASE submit a bug report to the vendor and include the crash backtrace."),
    ("disk-full", "a.c:9:1: error: expected ';' at end of input\nmake: *** [Makefile:2: a.o] Error 1\n"
                  "»b.c:90:1: fatal error: error writing to /tmp/cc1.s: No space left on device"),
    ("qemu-user", "»qemu: uncaught target signal 11 (Segmentation fault) - core dumped\nmake: *** [Makefile:4: gen] Segmentation fault"),
    ("qemu-user", "»qemu-riscv64-static: QEMU internal SIGSEGV {code=MAPERR, addr=0x20}"),
    ("qemu-user", "»E       lmdb.Error: /tmp/cache0: Operation not supported\nFAILED tests/test_cache.py::test_open"),
    ("sandbox-unsupported", "»error: restricting filesystem access failed because landlock is not supported by the kernel!"),
    ("sandbox-unsupported", "»bwrap: Creating new namespace failed: Operation not permitted"),
    ("network-closed", "»fatal: unable to access 'https://example.org/x.git/': Could not resolve host: example.org"),
    ("network-closed", "»go: example.org/m@v1.0.0: Get \"https://example.org/m\": dial tcp: lookup example.org: no such host"),
    ("subprocess-timeout", "Traceback (most recent call last):\n  File \"gen.py\", line 3, in <module>\n"
                           "»subprocess.TimeoutExpired: Command '['hipcc']' timed out after 30 seconds"),
    ("compiler-crash", "»fatal error: error in backend: Cannot select: t7: i64 = bitcast t6"),
    ("compiler-crash", "»k.cc:88:1: internal compiler error: Segmentation fault"),
    ("compile-error", "a.c:1:5: warning: unused variable 'error'\n»a.c:3:9: error: expected ';' before '}' token\na.c:9:1: error: stray '@'"),
    ("compile-error", "»a.c:5:7: error: comparison is always false [-Werror=type-limits]\ncc1: all warnings being treated as errors"),
    ("rust-compile-error", "»error[E0308]: mismatched types\n  --> src/ffi.rs:20:14\nerror: could not compile `ffi` (lib) due to 1 previous error"),
    ("link-error", "»flag provided but not defined: -Wl,--as-needed\nusage: link [options] main.o\n  -h\thalt on error"),
    ("link-error", "»/usr/bin/ld: b.o:(.bss+0x0): multiple definition of `count'; a.o:(.bss+0x0): first defined here"),
    ("link-error", "»/usr/bin/ld: warning: libhsa-runtime64.so.1, needed by libamdhip64.so, not found (try using -rpath or -rpath-link)\n"
                   "/usr/bin/ld: libamdhip64.so: undefined reference to `hsa_init@ROCR_1'"),
    ("test-failure", "1/2 Test #1: add ......   Passed    0.10 sec\n»2/2 Test #2: round ......***Failed    0.20 sec\n"
                     "50% tests passed, 1 tests failed out of 2"),
    ("test-failure", "# FAIL:  0\nXFAIL: known\n»FAIL: t-parse\n# FAIL:  1"),
    ("test-failure", "test a::sum ... ok\n»test a::sign ... FAILED\ntest result: FAILED. 1 passed; 1 failed"),
    ("test-timeout", "»3/4 gl:unit / stress   TIMEOUT   30.02s   killed by signal 15 SIGTERM"),
    ("test-timeout", "»panic: test timed out after 10m0s"),
    ("test-timeout", "»check_ring.c:40:E:core:test_wrap:0: (after this point) Test timeout expired\nFAIL: check_ring"),
    ("test-failure", "»check_ring.c:52:F:core:test_push:0: Assertion 'n == 2' failed"),
    ("test-failure", "ok  \texample.org/m/a\t0.1s\n»--- FAIL: TestSum (0.00s)\n    sum_test.go:9: got 1\nFAIL"),
    ("test-failure", "»2/9 ring:unit / wrap   ERROR   0.31s   killed by signal 6 SIGABRT\n3/9 ring:unit / push   OK   0.01s"),
    ("test-failure", "PASS   : Ring::init()\n»FAIL!  : Ring::wrap() Compared values are not the same"),
    ("test-failure", "»FAILED tests/test_a.py::test_sum - assert 1 == 2\n" + "a line\n" * 9 + "== 1 failed, 80 passed in 3.10s =="),
    ("test-failure", "»thread 'ring::tests::wrap' panicked at src/ring.rs:90:9:\nassertion failed: full"),
    ("test-failure", "»FAIL: t-first\n" + "PASS: t-next\n" * 100 + "FAIL: t-last"),
    ("address-space", "»RangeError: WebAssembly.instantiate(): Out of memory: Cannot allocate Wasm memory for new instance"),
    ("address-space", "»Error: mmap failed to reserve 0x200000000 bytes\nCaused by: Cannot allocate memory"),
    ("job-cancelled", "a.c:1:1: error: interrupted\n»==> ERROR: Aborted by user! Exiting..."),
    ("recipe-error", "»fatal: transport 'file' not allowed\nfatal: clone of '/build/x/src/lib' into submodule path 'lib' failed"),
    ("unsupported-arch", "»cpu.h:30:2: error: Host architecture was not detected as supported by libring"),
    ("unsupported-arch", "»cpu.h(30): catastrophic error: #error directive: unknown processor"),
    ("unsupported-arch", "»error: this target is not covered\n --> src/lib.rs:4:1\n  |\n4 | compile_error!(\"this target is not covered\");"),
    ("unsupported-arch", "»src/os.zig:8:13: error: no context here\n    else => @compileError(\"unsupported arch\"),"),
    ("unsupported-arch", "# example.org/hash\n»./sum.go:12:6: missing function body"),
    ("unsupported-arch", "»Error: Cannot find module '@pack/pack-linux-riscv64-gnu'"),
    ("arch-specific-asm", "»dot.c:7:9: error: implicit declaration of function 'vld1q_f32'"),
    ("arch-specific-asm", "»dot.c:2:10: fatal error: lsxintrin.h: No such file or directory"),
    ("arch-specific-asm", "»error[E0432]: unresolved import `core::arch::x86_64`"),
    ("missing-dependency", "»clang: error: unable to execute command: Executable \"ld.lld\" doesn't exist!"),
    ("missing-dependency", "»a.cc:3:10: error: 'rocblas.h' file not found [clang-diagnostic-error]"),
    ("missing-dependency", "»configure: error: Failed to find a curses library"),
    ("missing-dependency", "CMake Error at CMakeLists.txt:9 (message):\n»  No assembler was found"),
    ("link-error", "»/usr/bin/ld: duplicate version tag `RING_1'\ncollect2: error: ld returned 1 exit status"),
    ("download-failed", "»curl: (22) The requested URL returned error: 429\n==> ERROR: Failure while downloading https://example.org/a"),
    # No rule knows these, so the words of the likeliest line decide.
    ("script-error", "»gen: error: the table is crooked\ngen: error: giving up\ncleaning up"),
    ("tool-too-old", "»gen: error: this needs version 4 of the table compiler"),
]

# What a good build prints.
NOISE = """\
checking for immintrin.h... no
checking for library containing error_at_line... none required
./configure: line 812: /usr/bin/file: No such file or directory
-- Performing Test HAVE_SSE - Failed
-- Could NOT find GTest (missing: GTEST_LIBRARY)
-- Looking for cpuid.h - not found
cc -Werror=format-security -c -o error.o error.c
[ 40%] Building C object CMakeFiles/x.dir/fatal_error.c.o
error.c:3:2: warning: #warning unsupported architecture, using the slow path [-Wcpp]
   12 |   puts("error: No space left on device");
make: [Makefile:9: clean] Error 1 (ignored)
PASS: test-out-of-memory
Creating user systemd-oom (systemd Userspace OOM Killer) with uid 971 and gid 971.
"""
