---
- name: Reserve hugepages on each NUMA node
  weir_setting:
    name: hugepages
    state: "{{ weir_state | default('present') }}"
    root: "{{ weir_root | default('/') }}"
    options:
      # A NIC needs them. Kernel interfaces do without.
      megabytes: "{{ weir_hugepages_mb | default(4096 if hugepages_nics else 0) }}"
      size: "{{ weir_hugepage_size | default('2M') }}"
