# The dispatcher and the disguise run inside sandboxes, with libc only. pkgferry carries both in its own file.
# They take no CFLAGS: a sanitizer or a profiler would find no run-time library in a twin.
DISPATCHER_SOURCES := $(wildcard src/twins/dispatcher/*.c)
DISGUISE_SOURCES := $(wildcard src/twins/dispatcher/disguise/*.c) \
	src/twins/dispatcher/routing.c src/twins/dispatcher/runs.c src/twins/dispatcher/words.c
KIT_HEADERS := $(wildcard src/twins/dispatcher/*.h src/twins/dispatcher/*/*.h) src/twins/routing.h
KIT_FLAGS = -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Iinclude -Isrc $(WARNINGS) -O2 -s \
	-ffunction-sections -Wl,--gc-sections -Wl,-z,noseparate-code
KIT = $(BUILD)/kit/dispatcher $(BUILD)/kit/disguise.so

$(BUILD)/kit/dispatcher: $(DISPATCHER_SOURCES) $(KIT_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(KIT_FLAGS) -static -o $@ $(DISPATCHER_SOURCES)

$(BUILD)/kit/disguise.so: $(DISGUISE_SOURCES) $(KIT_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(KIT_FLAGS) -shared -fPIC -fvisibility=hidden -o $@ $(DISGUISE_SOURCES)
