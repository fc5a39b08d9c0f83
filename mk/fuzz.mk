# `make fuzz FUZZERS='settings tree' FUZZ_SECONDS=300` runs tests/fuzz/fuzz_NAME.c under libFuzzer.
# Inputs in tests/fuzz/seeds/NAME are the start, and findings are left in $(BUILD)/fuzz.
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang
FUZZ_NAMES = $(FUZZERS:fuzz_%=%)

.PHONY: fuzz run-fuzzers

fuzz:
	scripts/install-deps build fuzz
	$(MAKE) run-fuzzers

run-fuzzers: $(FUZZ_NAMES:%=run-fuzzer/%)

run-fuzzer/%: $(BUILD)/fuzz/fuzz_%
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	XDG_CACHE_HOME=$(abspath $(BUILD))/fuzz/cache G_SLICE=always-malloc \
		G_DEBUG=fatal-criticals ASAN_OPTIONS=handle_sigtrap=1 \
		$< -max_total_time=$(FUZZ_SECONDS) -timeout=30 -verbosity=0 -print_final_stats=1 \
		-artifact_prefix=$(BUILD)/fuzz/$*- $(BUILD)/fuzz/corpus/$* $(wildcard tests/fuzz/seeds/$*)

$(BUILD)/fuzz/obj/%.o: %.c | libraries
	@mkdir -p $(@D)
	$(FUZZ_CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(BUILD)/fuzz/modules.a: $(patsubst %.c,$(BUILD)/fuzz/obj/%.o,$(MODULE_SOURCES) $(UNIT_SUPPORT))
	@rm -f $@
	@$(AR) qcsT $@ $^

$(BUILD)/fuzz/fuzz_%: $(BUILD)/fuzz/obj/tests/fuzz/fuzz_%.o $(BUILD)/fuzz/modules.a
	$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer -Wl,--as-needed -o $@ $^ $(LIBRARY_LIBS)
