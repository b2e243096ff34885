---
- name: Install the Debian packages
  weir_setting:
    name: packages
    state: "{{ weir_state | default('present') }}"
    root: "{{ weir_root | default('/') }}"
    options:
      names: "{{ lookup('file', 'debian-build.txt').split() + packages_to_deploy + weir_packages | default([]) }}"
