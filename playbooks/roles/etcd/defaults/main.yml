---
# Whoever can reach this address can change the cluster's state, so another must be chosen on purpose.
etcd_address: 127.0.0.1
etcd_client_port: 23790
etcd_peer_port: 23800
etcd_folder: ~/.local/state/weir/etcd
