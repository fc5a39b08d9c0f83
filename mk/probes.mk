# Probes put one module behind a command line, so that pytest can try it against real servers and tools.
PROBES := $(patsubst tests/probes/%.c,$(BUILD)/probes/%,$(wildcard tests/probes/*.c))

unit-tests: $(PROBES)

$(BUILD)/probes/%: $(BUILD)/sanitized/tests/probes/%.o $(BUILD)/sanitized/modules.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -Wl,--as-needed -o $@ $^ $(LIBRARY_LIBS)
