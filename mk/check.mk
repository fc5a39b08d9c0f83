# Tests. pytest runs the unit tests, which are GTest programs, and the end-to-end tests; all under ASan and UBSan.
SANITIZE = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
PYTHON ?= /usr/bin/python3
TESTS ?= tests
# One more than two cores, since many tests wait. Further workers would only wait for the shared caches' locks.
TEST_JOBS ?= 3
# Not in $(BUILD), which the user of a test's ssh host may be unable to reach.
REPORTS := /var/tmp/pkgferry-reports-$(firstword $(shell { id -u; echo '$(abspath $(BUILD))'; } | cksum))

.PHONY: check run-tests unit-tests

# The second make sees the libraries that the first step installed.
check:
	scripts/install-deps build run test
	$(MAKE) -j$(shell nproc) all unit-tests
	$(MAKE) run-tests

run-tests:
	PKGFERRY_BUILD=$(abspath $(BUILD)) PKGFERRY_SANITIZER_REPORTS=$(REPORTS) \
		$(PYTHON) -m pytest -n $(TEST_JOBS) --dist loadfile $(TESTS)

unit-tests: $(UNIT_TESTS) $(BUILD)/sanitized/pkgferry

$(BUILD)/sanitized/%.o: %.c | libraries
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/sanitized/modules.a: $(patsubst %.c,$(BUILD)/sanitized/%.o,$(MODULE_SOURCES) $(UNIT_SUPPORT))
	@rm -f $@
	@$(AR) qcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/modules.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -Wl,--as-needed -o $@ $^ $(LIBRARY_LIBS)

# The path is compiled in, since no variable gets through ssh, Slurm and systemd alike.
$(BUILD)/sanitized/tests/support/sanitizers.o tidy/tests/support/sanitizers.c: private PROJECT_CFLAGS += -DREPORTS='"$(REPORTS)"'

$(BUILD)/sanitized/pkgferry: $(patsubst %.c,$(BUILD)/sanitized/%.o,$(SOURCES) tests/support/sanitizers.c)
	$(CC) $(SANITIZE) -Wl,--as-needed,--wrap=clone $(LDFLAGS) -o $@ $^ $(LIBRARY_LIBS)
