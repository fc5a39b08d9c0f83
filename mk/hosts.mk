# For `pkgferry host add --install`.
AGENT_SOURCE ?= $(BUILD)/source.tar.gz

# An installed agent has its libraries there. Unlike a RUNPATH, an RPATH also serves theirs.
$(BUILD)/pkgferry $(BUILD)/sanitized/pkgferry: override LDFLAGS += -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/pkgferry'

.PHONY: agent-source

# What pkgferry builds itself from. The same files give the same bytes.
agent-source:
	tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX -I 'gzip -n' \
		-cf "$$AGENT_SOURCE" Makefile include mk src
export AGENT_SOURCE

.PHONY: check-vm

# As root. It takes long and is not part of CI. Only the plain program runs, and it prints the packages' digests.
check-vm:
	scripts/install-deps build run test vm
	$(MAKE) -j$(shell nproc) all
	PKGFERRY_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -s tests/e2e/hosts/long_vm.py
