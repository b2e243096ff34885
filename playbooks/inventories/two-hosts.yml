---
# A generator's host and a device's host, joined by two cables. Copy this file, and put in your own values.
#
#   tester  out  ------->  in   server
#           back <-------  out
#
#   weir doctor -i two-hosts.yml
#   ansible-playbook -i two-hosts.yml playbooks/provision.yml
#   ansible-playbook -i two-hosts.yml playbooks/run.yml -e scenario=scenarios/rfc2544.yml
all:
  vars:
    # Ansible's own connection variables all apply. Nothing prompts, so use a key and sudo without a password.
    ansible_user: bench
    ansible_become: true
    ansible_python_interpreter: /usr/bin/python3
    # ansible_ssh_common_args: -o ProxyJump=bench@gateway.example.org

    # Weir binds and sends on these ports, and on no others. The order is that of the DPDK port numbers:
    # traffic goes out on the first link, and the device sends it back on the second.
    weir_links:
      - [tester/out, server/in]
      - [tester/back, server/out]

    # For each NUMA node. These are the defaults for a host with NICs.
    weir_hugepages_mb: 4096
    weir_hugepage_size: 2M

  children:
    generator:
      hosts:
        tester:
          ansible_host: tester.example.org
          # Cores on the NIC's NUMA node, no two of them threads of one core. pktgen-dpdk needs two.
          weir_cpus: 2-5
          weir_ports:
            # `lspci -D | grep Ethernet` lists addresses. Keep the quotes: YAML reads some addresses as numbers.
            # speed gives the line rate. mac is where the far end sends to.
            out: {pci: "0000:3b:00.0", speed: 25G, mac: "02:00:00:00:00:01"}
            back: {pci: "0000:3b:00.1", speed: 25G, mac: "02:00:00:00:01:01"}
          # Optional, and built by you. A case whose tool is absent is skipped.
          weir_tools:
            moongen: /opt/MoonGen/build/MoonGen
            pktgen: /opt/Pktgen-DPDK/build/app/pktgen
    dut:
      hosts:
        server:
          ansible_host: server.example.org
          weir_cpus: 2-5
          weir_ports:
            in: {pci: "0000:af:00.0", speed: 25G, mac: "02:00:00:00:00:02"}
            out: {pci: "0000:af:00.1", speed: 25G, mac: "02:00:00:00:01:02"}
            # A port can instead stay with the kernel, as Linux forwarding needs:
            # in: {interface: enp175s0f0, driver: af_xdp, speed: 25G}
          weir_tools:
            fastclick: /opt/fastclick/userlevel/click
            vpp: /usr  # the folder that holds bin/vpp
