---
# What `weir doctor` runs. It changes nothing.
- name: Examine the hosts
  hosts: all
  gather_facts: false
  tasks:
    - name: Read the inventory
      ansible.builtin.set_fact:
        doctor_host: "{{ lookup('weir_lab', 'host') }}"

    - name: Examine the host
      weir_examine:
        host: "{{ doctor_host }}"
        packages: "{{ lookup('file', 'roles/packages/files/debian-build.txt').split() }}"
        root: "{{ weir_root | default('/') }}"
      timeout: 120
