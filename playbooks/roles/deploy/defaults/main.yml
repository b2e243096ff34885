---
deploy_prefix: "{{ weir_prefix | default('~/.cache/weir/deployments') }}"
# auto builds on the host only if the controller's binary does not load there.
deploy_build: "{{ weir_build | default('auto') }}"
