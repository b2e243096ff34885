---
- name: Set the CPU frequency governor
  weir_setting:
    name: governor
    state: "{{ weir_state | default('present') }}"
    root: "{{ weir_root | default('/') }}"
    options:
      cpus: "{{ lookup('weir_lab', 'host').cpus }}"
      governor: "{{ weir_governor | default('performance') }}"
