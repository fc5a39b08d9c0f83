# The scanner's fuzzer starts from files that clang writes, so that no binary is kept in the repository.
.PHONY: gpu-seeds

run-fuzzer/scan: gpu-seeds

gpu-seeds:
	tests/fuzz/make-gpu-seeds $(BUILD)/fuzz/corpus/scan
