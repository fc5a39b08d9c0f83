# Tests. Unit tests are GTest programs under ASan and UBSan; pytest runs them and the end-to-end tests.
SANITIZE = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
PYTHON ?= /usr/bin/python3
TESTS ?= tests
# Builds use several cores each, and share caches whose locks more workers would only wait for.
TEST_JOBS ?= 2

.PHONY: check run-tests unit-tests

# The second make sees the libraries that the first step installed.
check:
	scripts/install-deps build run test
	$(MAKE) -j$(shell nproc) all unit-tests
	$(MAKE) run-tests

run-tests:
	PKGFERRY_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -n $(TEST_JOBS) --dist loadfile $(TESTS)

unit-tests: $(UNIT_TESTS)

$(BUILD)/sanitized/%.o: %.c | libraries
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/sanitized/modules.a: $(patsubst %.c,$(BUILD)/sanitized/%.o,$(MODULE_SOURCES) $(UNIT_SUPPORT))
	@rm -f $@
	@$(AR) qcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/modules.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -Wl,--as-needed -o $@ $^ $(LIBRARY_LIBS)
