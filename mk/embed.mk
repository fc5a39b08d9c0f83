# Files that are part of the program (include/base/embed.h). The compiler's list of headers does not show them.
objects_of = $(foreach variant,obj sanitized fuzz/obj,$(BUILD)/$(variant)/$(1:.c=.o))

$(call objects_of,src/agent/call_edits.c): src/agent/edits.sh
$(call objects_of,src/agent/job_sandbox.c): src/agent/pkgrel.sh
$(call objects_of,src/agent/ccache.c): src/agent/ccache_compiler.sh
$(call objects_of,src/agent/resume.c): src/agent/resume.sh
$(call objects_of,src/agent/stage_describe.c): src/agent/describe.sh
$(call objects_of,src/agent/stage_sources.c): src/agent/sources.sh
$(call objects_of,src/driver/agent_bundle.c): src/driver/agent_bundle.sh src/driver/agent_bundle.PKGBUILD
$(call objects_of,src/driver/agent_install.c): src/driver/agent_install.sh
$(call objects_of,src/report/site.c): $(wildcard src/report/page/*)
$(call objects_of,src/sandbox/twins_kit.c): $(KIT)
$(call objects_of,src/sandbox/twins_kit.c): private PROJECT_CFLAGS += -DKIT_FOLDER='"$(BUILD)/kit"'
