---
hugepages_nics: "{{ lookup('weir_lab', 'host').ports.values() | selectattr('pci') | list }}"
