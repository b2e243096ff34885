---
# The main job:
#
#   ansible-playbook playbooks/run.yml -e scenario=FILE [-e out=DIR] [-i INVENTORY]
#
# Also -e quick=true, -e resume=true, -e testbed=local, and -e FACTOR=a,b for any factor, variable or key of the scenario.
- name: Prepare the inventory's hosts
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Refuse a limit that would skip the measurement in silence  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: The trials are run by localhost, so add it, as in --limit {{ ansible_limit }},localhost
      when: ansible_limit is defined and 'localhost' not in query('inventory_hostnames', ansible_limit)
      run_once: true

    - name: Check the scenario before any host is changed  # noqa: run-once[task]
      weir_trials:
        check_only: true
      run_once: true

    - name: Leave out the hosts that are no part of the testbed
      ansible.builtin.meta: end_host
      when: weir_ports is undefined and weir_cpus is undefined and not group_names | intersect(['generator', 'dut'])

    - name: Deploy the dataplane
      ansible.builtin.include_role:
        name: deploy
      when: ansible_connection | default('ssh') != 'local' and weir_dp is undefined

    - name: Note how each host is reached
      weir_reach:
      register: weir_reached
      no_log: true  # it may hold passwords

- name: Measure
  hosts: localhost
  connection: local
  gather_facts: false
  become: false
  tasks:
    - name: Run the trials and write the report
      weir_trials:
