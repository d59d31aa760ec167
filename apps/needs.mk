# What the compiler can build here. A program that links a missing library is left out, by name.

HASH := \#
# $(call compiles,HEADER,EXPRESSION)
compiles = $(shell printf '$(HASH)include <%s>\nint wcrt[%s ? 1 : -1];\n' '$(1)' '$(2)' | \
	$(CC) $(CPPFLAGS) $(CFLAGS) -D_GNU_SOURCE -fsyntax-only -x c - 2>/dev/null && echo yes)

# $(call library,NAME,HEADER,TEST,CURE,OUR FILES THAT USE IT)
define library
ifeq ($$(call compiles,$(2),$(3)),)
MISSING += -l$(1)
UNBUILDABLE += $(5)
CURE-l$(1) := $(4)
endif
endef

ifeq ($(call compiles,stdatomic.h,ATOMIC_LLONG_LOCK_FREE == 2),)
ifeq ($(call compiles,stdio.h,1),)
$(error $(CC) cannot compile C (install gcc and libc6-dev))
endif
$(error The recorder needs 64-bit atomics that take no lock, and this target has none \
	(on a 32-bit system on a Pi 2 or later, pass CFLAGS='-O2 -mcpu=native'))
endif

$(eval $(call library,uring,liburing.h,sizeof(&io_uring_prep_multishot_accept) + IORING_SETUP_DEFER_TASKRUN,liburing-dev 2.3 or later,$(wildcard lib/*/*uring.c)))
$(eval $(call library,aio,libaio.h,1,libaio-dev,lib/io/engine_libaio.c))
$(eval $(call library,crypto,openssl/evp.h,1,libssl-dev,lib/base/arguments.c))
$(eval $(call library,traceevent,traceevent/event-parse.h,1,libtraceevent-dev,$(wildcard lib/trace/*.c)))
$(eval $(call library,tiff,tiffio.h,1,libtiff-dev,))
$(eval $(call library,dw,elfutils/libdw.h,1,libdw-dev,))

lacks = $(filter $(MISSING),$($(1)_LIBS))
LEFT_OUT := $(foreach program,$(PROGRAMS),$(if $(call lacks,$(program)),$(program)))
$(foreach program,$(LEFT_OUT),$(foreach name,$(call lacks,$(program)), \
	$(warning $(program) is left out: it needs $(CURE$(name)))))
PROGRAMS := $(filter-out $(LEFT_OUT),$(PROGRAMS))
