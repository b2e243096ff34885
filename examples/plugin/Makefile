# Copy this folder anywhere, then: make WEIR_DP=/path/to/weir-dp
WEIR_DP ?= $(shell command -v weir-dp)
HEADERS := $(dir $(realpath $(WEIR_DP)))../share/weir/dataplane
CFLAGS ?= -O3 -Wall

# The source's full path is recorded, so that weir-dp can fuse the function with its neighbours.
quota.so: quota.c
	$(if $(realpath $(WEIR_DP)),,$(error weir-dp was not found; set WEIR_DP to its path))
	$(CC) $(CFLAGS) $(shell pkg-config --cflags $(HEADERS)/weir.pc) -shared "$(abspath $<)" -o $@
