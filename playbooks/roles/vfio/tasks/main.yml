---
- name: Bind the linked NICs to vfio-pci
  weir_setting:
    name: vfio
    state: "{{ weir_state | default('present') }}"
    root: "{{ weir_root | default('/') }}"
    options:
      ports: "{{ lookup('weir_lab', 'host').ports }}"
