# `make lint C_FILES='a.c b.h'` checks some files only.
C_FILES ?= $(shell find src include tests -name '*.[ch]' | sort)
SHELL_FILES = $(shell grep -rlE '^#!.*\b(ba)?sh\b' .ci src scripts hooks tests contrib profiles examples 2>/dev/null)
TIDY_TARGETS = $(addprefix tidy/,$(filter %.c,$(C_FILES)))

.PHONY: lint format check-format check-includes shellcheck pyflakes check-man $(TIDY_TARGETS)

lint: check-format check-includes shellcheck pyflakes check-man $(TIDY_TARGETS)

format:
	@clang-format -i $(C_FILES)

check-format:
	@clang-format --dry-run -Werror $(C_FILES)

check-includes:
	@scripts/check-includes

shellcheck:
	@shellcheck -x $(SHELL_FILES)

# No test runs the benchmarks, so this is what finds a wrong name in them.
pyflakes:
	@$(PYTHON) -m pyflakes tests

$(TIDY_TARGETS): tidy/%:
	@scripts/tidy $* $(PROJECT_CFLAGS)

check-man:
	@if command -v mandoc >/dev/null; then mandoc -T lint -W warning man/*; else echo 'No mandoc: man pages are not checked.'; fi
