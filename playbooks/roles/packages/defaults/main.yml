---
# What a host needs beyond the dataplane's own build requirements.
packages_to_deploy: [iproute2, kmod, meson, ninja-build]
