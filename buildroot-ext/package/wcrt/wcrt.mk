################################################################################
#
# wcrt
#
################################################################################

WCRT_SITE = $(WCRT_ROOT)
WCRT_SITE_METHOD = local
WCRT_LICENSE = MIT
WCRT_LICENSE_FILES = LICENSE
WCRT_DEPENDENCIES = host-pkgconf elfutils libaio libtraceevent liburing openssl tiff zlib

# Buildroot's own output may lie inside the checkout.
WCRT_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = \
	--include=/apps --include=/probes --include=/LICENSE --exclude='/*'

# perf probe needs DWARF whatever BR2_ENABLE_DEBUG says.
WCRT_MAKE_OPTS = \
	$(TARGET_CONFIGURE_OPTS) \
	CFLAGS="$(TARGET_CFLAGS) -g" \
	CXXFLAGS="$(TARGET_CXXFLAGS) -g" \
	BUILD=$(@D)/build

define WCRT_BUILD_CMDS
	$(TARGET_MAKE_ENV) $(MAKE) -C $(@D)/apps $(WCRT_MAKE_OPTS) all
endef

define WCRT_INSTALL_TARGET_CMDS
	$(TARGET_MAKE_ENV) $(MAKE) -C $(@D)/apps $(WCRT_MAKE_OPTS) DESTDIR=$(TARGET_DIR) install
endef

$(eval $(generic-package))
