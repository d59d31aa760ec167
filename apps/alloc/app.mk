# Binding a symbol at its first call would put page faults between the probes.
alloc_LIBS := -luring -Wl,-z,now
