---
- name: Move interrupts off the CPUs that poll
  weir_setting:
    name: interrupts
    state: "{{ weir_state | default('present') }}"
    root: "{{ weir_root | default('/') }}"
    options:
      cpus: "{{ lookup('weir_lab', 'host').cpus }}"
