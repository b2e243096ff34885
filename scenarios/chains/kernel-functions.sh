#!/bin/sh
# kernel-functions.sh COMMAND...: runs it beside three network namespaces, which end with it. Each is a router on one
# link: `nat` and `firewall` with nftables, and `shaper` with tc. The command has the links' other ends, by those names.
set -eu
if [ -z "${WEIR_FUNCTIONS-}" ]; then
  # A library that is preloaded for the command has no business in the tools.
  export WEIR_FUNCTIONS=1 WEIR_PRELOAD="${LD_PRELOAD-}"
  unset LD_PRELOAD
  [ "$(id -u)" = 0 ] || exec unshare --map-root-user --net --mount sh "$0" "$@"
  exec unshare --net --mount sh "$0" "$@"
fi
PATH=$PATH:/usr/sbin:/sbin
mkdir -p /run/netns 2>/dev/null || { mount -t tmpfs none /run && mkdir /run/netns; }
mount -t tmpfs none /run/netns

# All have one link address and send to it, so that a frame which leaves one is accepted by the next.
mac=02:00:00:00:00:02
quiet='echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6'
sh -c "$quiet"
for name in nat firewall shaper; do
  ip netns add $name
  ip netns exec $name sh -ec "$quiet; cd /proc/sys/net/ipv4; echo 1 >ip_forward
    for link in all default; do echo 0 >conf/\$link/send_redirects; echo 0 >conf/\$link/rp_filter; done"
  ip link add $name up type veth peer name wire address $mac netns $name
  ip -n $name -batch - <<END
link set wire up
address add 169.254.0.1/30 dev wire
neighbour add 169.254.0.2 lladdr $mac dev wire
route add default via 169.254.0.2
END
done

ip netns exec nat nft -f - <<END
table ip nat {
  chain inward { type nat hook prerouting priority dstnat; ip daddr 192.0.2.1 dnat to 198.18.0.1; }
  chain outward { type nat hook postrouting priority srcnat; ip saddr 198.18.0.0/16 snat to 192.0.2.1; }
}
END
# The rules name only what the NAT leaves alone. Otherwise the two could not run side by side.
ip netns exec firewall nft -f - <<END
table ip filter {
  chain through {
    type filter hook forward priority filter;
    $(for port in $(seq 1 100); do echo "udp dport $port drop"; done)
  }
}
END
ip netns exec shaper tc qdisc add dev wire root tbf rate 1gbit burst 32k limit 1m

LD_PRELOAD=$WEIR_PRELOAD exec "$@"
