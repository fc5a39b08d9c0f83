# site.c embeds the status page's files, which the compiler's dependency list does not name.
$(BUILD)/obj/src/report/site.o $(BUILD)/sanitized/src/report/site.o: $(wildcard src/report/page/*)
