# Each folder with a main.c is a program of that name. Its app.mk, if any, sets NAME_LIBS.

VERSION := 0.1.0
PREFIX ?= /opt/wcrt
CFLAGS ?= -O2

# The default build is for this checkout: its debug information points here. Any other is for
# installing, and points at the installed sources, so that `perf probe -L` finds them.
# The paths are relative, since make cannot take a space in the checkout's.
HOST_BUILD := ../build/host
BUILD ?= $(if $(filter install,$(MAKECMDGOALS)),../build/install,$(HOST_BUILD))
ifneq ($(abspath $(BUILD)),$(abspath $(HOST_BUILD)))
SOURCE_MAP := '-fdebug-prefix-map=$(CURDIR)=$(PREFIX)/src'
endif

LAYERS := $(patsubst %/,%,$(wildcard lib/*/))

# These come last, whatever a distribution passes: perf needs the debug information, and
# _FORTIFY_SOURCE would turn the fprintf and recv that we probe into other functions. The other
# -f flags are for libwcrt.a, which may go into a shared library and takes only what it calls.
ALL_CFLAGS = $(CPPFLAGS) $(CFLAGS) -std=gnu11 -D_GNU_SOURCE -DWCRT_VERSION='"$(VERSION)"' $(addprefix -I,$(LAYERS)) -pthread \
	-Wall -Wextra $(WERROR) -g -fno-omit-frame-pointer -fPIC -ffunction-sections -U_FORTIFY_SOURCE $(SOURCE_MAP) $(SANITIZE)
LINK = $(CC) $(LDFLAGS) $(SANITIZE) -pthread -o $@ $^

PROGRAMS := $(patsubst %/main.c,%,$(wildcard */main.c))
UNIT_TESTS := $(patsubst tests/%.c,%,$(wildcard tests/test_*.c))
SOURCES := $(wildcard $(addsuffix /*.[ch],$(LAYERS) libwcrt $(PROGRAMS)))
LIBRARY := $(BUILD)/obj/libapps.a

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(UNBUILDABLE),$(wildcard $(1)/*.c)))

.PHONY: all unit-tests install
.SECONDEXPANSION:
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

include $(wildcard */app.mk) needs.mk

all: $(addprefix $(BUILD)/,$(PROGRAMS)) $(BUILD)/libwcrt.a $(BUILD)/perf-poll.so
unit-tests: $(addprefix $(BUILD)/,$(UNIT_TESTS))

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/lib/*/*.d)

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(LIBRARY): $(call objects,lib/*)
	rm -f $@
	$(AR) rcs $@ $^

$(addprefix $(BUILD)/,$(PROGRAMS)): $(BUILD)/%: $$(call objects,$$*) $(LIBRARY)
	$(LINK) $($*_LIBS)

$(addprefix $(BUILD)/,$(UNIT_TESTS)): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(LIBRARY)
	$(LINK) -lcmocka $($*_LIBS)

$(BUILD)/perf-poll.so: $(call objects,perf-poll)
	$(CC) $(LDFLAGS) -shared -o $@ $^

# One object in which only the names of wcrt.h are global, so that none clashes with the user's.
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
$(BUILD)/libwcrt.a: $(call objects,libwcrt) $(LIBRARY)
	$(CC) -r -nostdlib -Wl,--gc-sections -o $(BUILD)/obj/wcrt.o $^ \
		$$(sed -n 's/^[a-z].*\(wcrt_[a-z_]*\)(.*/-u \1/p' libwcrt/wcrt.h)
	$(OBJCOPY) --wildcard --keep-global-symbol='wcrt_*' $(BUILD)/obj/wcrt.o
	rm -f $@
	$(AR) rcs $@ $(BUILD)/obj/wcrt.o

install: all
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib' $(BUILD)/libwcrt.a
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include' libwcrt/wcrt.h
	install -D -m 755 -t '$(DESTDIR)$(PREFIX)/bin' $(addprefix $(BUILD)/,$(PROGRAMS) perf-poll.so)
	install -D -m 755 -t '$(DESTDIR)$(PREFIX)/probes' ../probes/*.sh
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/probes/lib' ../probes/lib/*
	for file in $(SOURCES); do install -D -m 644 $$file '$(DESTDIR)$(PREFIX)/src/'$$file || exit; done
