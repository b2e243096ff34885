---
- name: Make etcd's folder
  ansible.builtin.file:
    path: "{{ etcd_folder }}"
    state: directory
    mode: "0700"
  register: etcd_made

- name: Start etcd
  when: weir_state | default('present') == 'present'
  block:
    - name: Look for etcd
      ansible.builtin.stat:
        path: /usr/bin/etcd
      register: etcd_program

    # The package would also start a service of its own.
    - name: Install etcd
      ansible.builtin.apt:
        name: etcd-server
        policy_rc_d: 101
      become: true
      when: not etcd_program.stat.exists

    - name: Start the daemon
      vars:
        etcd_client: http://{{ etcd_address }}:{{ etcd_client_port }}
        etcd_peer: http://{{ etcd_address }}:{{ etcd_peer_port }}
        etcd_peers: >-
          {% for host in ansible_play_hosts_all %}{{ host }}=http://{{
          hostvars[host].etcd_address | default(etcd_address) }}:{{
          hostvars[host].etcd_peer_port | default(etcd_peer_port) }}{{ '' if loop.last else ',' }}{% endfor %}
      ansible.builtin.command:
        argv: [/sbin/start-stop-daemon, --start, --background, --make-pidfile, --pidfile, "{{ etcd_made.path }}/pid",
               --output, "{{ etcd_made.path }}/log", --exec, /usr/bin/etcd, --,
               --name, "{{ inventory_hostname }}", --data-dir, "{{ etcd_made.path }}/data",
               --listen-client-urls, "{{ etcd_client }}", --advertise-client-urls, "{{ etcd_client }}",
               --listen-peer-urls, "{{ etcd_peer }}", --initial-advertise-peer-urls, "{{ etcd_peer }}",
               --initial-cluster, "{{ etcd_peers }}"]
      register: etcd_started
      changed_when: etcd_started.rc == 0
      failed_when: etcd_started.rc > 1

    - name: Wait until etcd is healthy
      ansible.builtin.uri:
        url: http://{{ etcd_address }}:{{ etcd_client_port }}/health
        use_proxy: false
      register: etcd_health
      until: etcd_health.status == 200
      retries: 30
      delay: 1

- name: Stop etcd
  when: weir_state | default('present') == 'absent'
  ansible.builtin.command:
    argv: [/sbin/start-stop-daemon, --stop, --retry, "10", --remove-pidfile, --pidfile, "{{ etcd_made.path }}/pid",
           --name, etcd]
  register: etcd_stopped
  changed_when: etcd_stopped.rc == 0
  failed_when: etcd_stopped.rc > 1
