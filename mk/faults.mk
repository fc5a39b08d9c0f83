# Kills a host's processes at seeded random moments, for longer than the test suite does. Needs root.
ROUNDS ?= 200
FIRST_SEED ?= 0

.PHONY: kill-loop

kill-loop: all
	ROUNDS=$(ROUNDS) FIRST_SEED=$(FIRST_SEED) PKGFERRY_BUILD=$(abspath $(BUILD)) \
		$(PYTHON) -m pytest -s tests/e2e/hosts/long_kills.py
