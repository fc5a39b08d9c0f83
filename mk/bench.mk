# `make bench` runs every tests/bench/bench_NAME.py; `make bench BENCH=build BENCH_ARGS=hsakmt` runs one.
BENCH ?= $(patsubst tests/bench/bench_%.py,%,$(wildcard tests/bench/bench_*.py))
BENCH_ARGS ?=

.PHONY: bench run-benchmarks compare-twins check-made-twins

bench:
	scripts/install-deps build run test bench
	$(MAKE) -j$(shell nproc) all
	$(MAKE) run-benchmarks

# One after the other even under -j, so that they do not slow each other.
run-benchmarks:
	@status=0; for name in $(BENCH:bench_%=%); do echo "== $$name"; \
		PKGFERRY_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests \
		$(PYTHON) tests/bench/bench_$$name.py $(BENCH_ARGS) || status=1; done; exit $$status

# Builds one project with cmake, meson and autotools, and a recipe in each language, with and without twins.
# It takes a quarter of an hour.
compare-twins: all
	$(MAKE) run-tests TESTS='tests/e2e/twins/long_build_systems.py tests/e2e/twins/long_languages.py'

# Makes the twins of gcc, binutils and a stand-in for rocm-llvm, and compares their work. It takes most of an hour.
check-made-twins: all
	$(MAKE) run-tests TESTS=tests/e2e/twins/long_made.py
