# The scanner's fuzzers start from files that clang writes here, and from those that nvcc wrote.
.PHONY: gpu-seeds

run-fuzzer/scan run-fuzzer/fatbin: gpu-seeds

gpu-seeds:
	tests/fuzz/make-gpu-seeds $(BUILD)/fuzz/corpus/scan
	install -Dm644 tests/fixtures/nvidia/code/*.fatbin -t $(BUILD)/fuzz/corpus/fatbin
	install -Dm644 tests/fixtures/nvidia/code/* -t $(BUILD)/fuzz/corpus/scan

# On a machine with an NVIDIA card, and CUDA's nvcc and cuobjdump in PATH.
.PHONY: check-nvidia

check-nvidia:
	$(MAKE) check TESTS=tests/e2e/gpu/long_nvidia.py
