---
# Starts etcd on the hosts of the group `etcd`, for several cluster controllers to share:
#
#   ansible-playbook -i INVENTORY playbooks/etcd.yml [-e weir_state=absent]
#
# weir_state=absent stops it, and keeps its data.
- name: Run etcd
  hosts: etcd
  gather_facts: false
  roles:
    - etcd
