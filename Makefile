VERSION = 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g

LIBRARIES = glib-2.0 jansson libalpm libarchive libcurl libseccomp libcrypto libelf libzstd zlib
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null))
LIBRARY_LIBS := $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null) -lm
ALPM_MAJOR := $(firstword $(subst ., ,$(shell pkg-config --modversion libalpm 2>/dev/null)))

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wno-missing-field-initializers $(WERROR)
PROJECT_CFLAGS = -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Iinclude -Isrc \
	-DPKGFERRY_VERSION='"$(VERSION)"' -DALPM_MAJOR=$(ALPM_MAJOR) \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74 \
	$(LIBRARY_CFLAGS) $(WARNINGS)

# src/twins/dispatcher and src/gpu/virtual hold programs of their own.
SOURCES := $(filter-out src/twins/dispatcher/% src/gpu/virtual/%,$(sort $(shell find src -name '*.c')))
MODULE_SOURCES := $(filter-out src/cli/main.c,$(SOURCES))

.PHONY: all clean libraries
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/pkgferry

$(BUILD)/pkgferry: $(SOURCES:%.c=$(BUILD)/obj/%.o)
	$(CC) $(CFLAGS) -Wl,--as-needed $(LDFLAGS) -o $@ $^ $(LIBRARY_LIBS)

$(BUILD)/obj/%.o: %.c | libraries
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

libraries:
	@pkg-config --print-errors --exists $(LIBRARIES) || \
		{ echo 'Run scripts/install-deps build to install the libraries.' >&2; exit 1; }

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD) -name '*.d' -type f 2>/dev/null)
