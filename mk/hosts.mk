# For `pkgferry host add --install`.
AGENT_SOURCE ?= $(BUILD)/source.tar.gz

# An installed agent has its libraries there. Unlike a RUNPATH, an RPATH also serves theirs.
$(BUILD)/pkgferry: override LDFLAGS += -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/pkgferry'

$(foreach kind,obj sanitized fuzz/obj,$(BUILD)/$(kind)/src/driver/agent_bundle.o): \
	src/driver/agent_bundle.sh src/driver/agent_bundle.PKGBUILD
$(foreach kind,obj sanitized fuzz/obj,$(BUILD)/$(kind)/src/driver/agent_install.o): src/driver/agent_install.sh

SHELL_FILES += src/driver/agent_bundle.sh src/driver/agent_install.sh

.PHONY: agent-source

# What pkgferry builds itself from. The same files give the same bytes.
agent-source:
	tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX -I 'gzip -n' \
		-cf "$$AGENT_SOURCE" Makefile include mk src
export AGENT_SOURCE
