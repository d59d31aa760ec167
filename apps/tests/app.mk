test_engines_LIBS := -luring -laio
test_parsers_LIBS := -ldl

$(BUILD)/watched_cycles: $(BUILD)/obj/tests/watched_cycles.o $(call objects,libwcrt) $(LIBRARY)
	$(LINK) -ldl
