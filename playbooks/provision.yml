---
# Prepares the hosts of an inventory for measurements:
#
#   ansible-playbook -i INVENTORY playbooks/provision.yml [--check --diff] [--tags ROLE] [-e weir_state=absent]
#
# weir_state=absent puts back what was there before. All but packages and deploy last until a reboot.
- name: Provision the testbed
  hosts: all
  gather_facts: false
  timeout: 3900
  vars:
    # Namespace hosts are one machine, whose packages and kernel settings are not theirs to change.
    own_kernel: "{{ weir_testbed | default('lab') != 'netns' }}"
  pre_tasks:
    - name: Leave out the hosts that are no part of the testbed
      ansible.builtin.meta: end_host
      when: inventory_hostname in query('weir_lab', 'bystanders')[0]
      tags: [always]
  roles:
    - {role: packages, tags: [packages], when: own_kernel}
    - {role: deploy, tags: [deploy]}
    - {role: hugepages, tags: [hugepages], when: own_kernel}
    - {role: vfio, tags: [vfio], when: own_kernel}
    - {role: governor, tags: [governor], when: own_kernel}
    - {role: irq_affinity, tags: [irq_affinity], when: own_kernel}
