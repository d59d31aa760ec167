#!/bin/sh
# Buildroot runs this on the root file system, after the overlays.
set -eu
cd "${1:?usage: post-build.sh TARGET_DIR}"

# Git keeps no empty folder, and a read-only root cannot make its mount points later.
mkdir -p boot data

# A user's own kernel may bring modules.
ln -sfn ../data/modules lib/modules

# Nothing should wake the board that it does not need. The hardware seeds the random generator.
rm -f etc/init.d/S01seedrng etc/init.d/S02klogd etc/init.d/S50crond

# The DHCP client's hook starts it, once there is an address.
rm -f etc/init.d/S50mdnsd
