RECORDER_BENCHES := $(BUILD)/timestamps $(BUILD)/long_run

$(RECORDER_BENCHES): $(BUILD)/%: $(BUILD)/obj/bench/%.o $(call objects,libwcrt) $(LIBRARY)
	$(LINK)
