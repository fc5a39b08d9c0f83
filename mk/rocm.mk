# The ROCm port in examples/rocm, for riscv64. These targets take long and are not part of CI.
ROCM_OUTPUT ?= $(BUILD)/rocm
ROCM_PROFILE ?= debian-riscv64
ROCM_SOURCES = $(or $(SRCDEST),$(abspath $(ROCM_OUTPUT))/sources)
ROCM_RECIPES = $(addprefix examples/rocm/,hsakmt-roct hsa-rocr rocminfo hip-runtime-amd rocprim rocrand rocblas rccl)

.PHONY: rocm run-rocm check-rocm

rocm:
	scripts/install-deps build run
	$(MAKE) -j$(shell nproc) all
	$(MAKE) run-rocm

# ROCM_FLAGS adds options to the build, such as -H HOST.
run-rocm:
	examples/rocm/fetch-sources "$(ROCM_SOURCES)"
	SRCDEST="$(ROCM_SOURCES)" $(BUILD)/pkgferry build -p $(ROCM_PROFILE) --ports examples/rocm/ports \
		--local-repo $(ROCM_OUTPUT)/repo -o $(ROCM_OUTPUT)/results $(ROCM_FLAGS) $(ROCM_RECIPES); \
	status=$$?; \
	$(BUILD)/pkgferry report -o $(ROCM_OUTPUT)/site --title 'ROCm, $(ROCM_PROFILE)' $(ROCM_OUTPUT)/results; \
	exit $$status
	$(BUILD)/pkgferry targets --expect gfx1030 $(patsubst %,$(ROCM_OUTPUT)/repo/%-*.pkg.tar.zst,rocrand rocblas rccl)

check-rocm:
	ROCM_OUTPUT=$(abspath $(ROCM_OUTPUT)) $(MAKE) check TESTS=tests/e2e/gpu/long_rocm.py
