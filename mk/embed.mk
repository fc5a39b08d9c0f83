# Files that are part of the program (include/base/embed.h). The compiler's list of headers does not show them.
objects_of = $(foreach variant,obj sanitized fuzz/obj,$(BUILD)/$(variant)/$(1:.c=.o))

$(call objects_of,src/agent/calls/edits.c): src/job/scripts/edits.sh
$(call objects_of,src/agent/errands/sources.c): src/agent/errands/clone.sh
$(foreach source,$(wildcard src/job/*.c src/job/*/*.c),$(call objects_of,$(source))): $(wildcard src/job/scripts/*)
$(call objects_of,src/driver/host/agent_install.c): $(wildcard src/driver/host/agent*.sh) src/driver/host/agent.PKGBUILD
$(call objects_of,src/gpu/virtual.c): $(wildcard src/gpu/virtual/*)
$(call objects_of,src/cli/devtools.c): src/cli/makepkg_settings.sh
$(call objects_of,src/root/keyring.c): src/root/keyring_sign.sh
$(call objects_of,src/report/site.c): $(wildcard src/report/page/*)
$(call objects_of,src/twins/kit.c): $(KIT) src/twins/time_limits.sh
$(call objects_of,src/twins/kit.c): private PROJECT_CFLAGS += -DKIT_FOLDER='"$(BUILD)/kit"'
