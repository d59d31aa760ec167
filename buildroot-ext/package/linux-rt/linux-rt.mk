################################################################################
#
# linux-rt
#
################################################################################

LINUX_RT_LICENSE = GPL-2.0
LINUX_RT_DEPENDENCIES = linux
LINUX_RT_INSTALL_TARGET = NO
LINUX_RT_INSTALL_IMAGES = YES

LINUX_RT_FRAGMENT = $(WCRT_ROOT)/firmware/kernel/rt.config
LINUX_RT_SHARED_FRAGMENTS = \
	$(LINUX_KCONFIG_FILE) \
	$(filter-out %/dynamic.config,$(LINUX_KCONFIG_FRAGMENT_FILES))
LINUX_RT_KBUILD = $(LINUX_MAKE_ENV) $(BR2_MAKE) $(LINUX_MAKE_FLAGS) -C $(@D)

# Copying the main kernel's tree, not unpacking the tarball again, gives
# both kernels the same patches, wherever those came from.
define LINUX_RT_CONFIGURE_CMDS
	rsync -a --exclude='*.[oa]' --exclude=/.version --exclude=/tools/perf $(LINUX_DIR)/ $(@D)/
	cd $(@D) && scripts/kconfig/merge_config.sh -m .config $(LINUX_RT_FRAGMENT)
	$(LINUX_RT_KBUILD) olddefconfig
	$(WCRT_CHECK_CONFIG) $(@D)/.config $(LINUX_RT_SHARED_FRAGMENTS) $(LINUX_RT_FRAGMENT)
endef

define LINUX_RT_BUILD_CMDS
	$(LINUX_RT_KBUILD) Image
endef

define LINUX_RT_INSTALL_IMAGES_CMDS
	$(INSTALL) -D -m 0644 $(@D)/arch/$(KERNEL_ARCH)/boot/Image $(BINARIES_DIR)/Image-rt
endef

$(eval $(generic-package))

# Buildroot rebuilds the main kernel when a fragment changes. This one must not stay behind.
$(LINUX_RT_TARGET_CONFIGURE): $(LINUX_TARGET_BUILD) $(LINUX_RT_FRAGMENT)
