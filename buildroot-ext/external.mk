WCRT_ROOT = $(abspath $(BR2_EXTERNAL_WCRT_PATH)/..)
WCRT_CHECK_CONFIG = $(WCRT_ROOT)/firmware/kernel/check-config.sh

include $(sort $(wildcard $(BR2_EXTERNAL_WCRT_PATH)/package/*/*.mk))

define WCRT_CHECK_LINUX_CONFIG
	$(WCRT_CHECK_CONFIG) $(@D)/.config $(LINUX_KCONFIG_FILE) $(LINUX_KCONFIG_FRAGMENT_FILES)
endef
LINUX_PRE_BUILD_HOOKS += WCRT_CHECK_LINUX_CONFIG

# Buildroot lets perf demangle only with binutils on the target, but libstdc++ is enough.
PERF_MAKE_FLAGS += NO_DEMANGLE=
