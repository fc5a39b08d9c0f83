# The script is part of the program, which the compiler's list of headers does not show.
$(foreach kind,obj sanitized fuzz/obj,$(BUILD)/$(kind)/src/agent/stage_sources.o): src/agent/sources.sh

SHELL_FILES += src/agent/sources.sh
