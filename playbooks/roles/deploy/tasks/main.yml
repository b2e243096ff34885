---
- name: Look for this build of the dataplane
  weir_install:
    prefix: "{{ deploy_prefix }}"
    digest: "{{ lookup('weir_lab', 'bundle').digest }}"
    build: "{{ deploy_build }}"
    state: "{{ weir_state | default('present') }}"
  register: deploy_found
  timeout: 120

- name: Deploy the dataplane
  when: deploy_found.wanted
  block:
    - name: Send the dataplane
      ansible.builtin.copy:
        src: "{{ lookup('weir_lab', 'bundle').archive }}"
        dest: "{{ deploy_found.path }}.tar.gz"
        mode: "0600"
      timeout: 600

    - name: Unpack the dataplane, and build it if it does not load
      weir_install:
        prefix: "{{ deploy_prefix }}"
        digest: "{{ deploy_found.path | basename }}"
        build: "{{ deploy_build }}"
        archive: "{{ deploy_found.path }}.tar.gz"
      timeout: 3900

- name: Note where the dataplane is
  ansible.builtin.set_fact:
    weir_dp: "{{ deploy_found.program }}"  # noqa: var-naming[no-role-prefix]
