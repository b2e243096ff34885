"""Cycles a packet for each element of the packet path, unfused, on small frames, IMIX and IPv6."""

import json
import subprocess
import sys

from weir.model.install import SCENARIOS, dataplane

PACKETS = 200_000
MAC, IP, IP6 = "2:0:0:0:0:1", "10.0.0.1", "fd00::1"
TRAFFIC = {
    "64 B": "SIZE 64) -> Strip(14) -> CheckIPHeader",
    "IMIX": "SIZE 64 570 64 64 570 64 1518 64 570 64 64 570) -> Strip(14) -> CheckIPHeader",
    "IPv6": "SRC 2001:2::/64, DST 2001:2:0:1::/64) -> Strip(14) -> CheckIP6Header",
}
RULES = f'"{SCENARIOS}/rules/benchmark.rules", QUIET true'
BOTH = f"""Null; Counter; AverageCounter; Paint(1); CheckPaint(0); SetTimestamp
    Strip(4); Unstrip(14); Truncate(40); Pad(100)
    Classifier(9/11); HashSwitch(12, 8); RandomSample(1); StoreData(30, ab); NumberPacket(30); EtherMirror; VLANEncap(5)
    EtherEncap(0x800, {MAC}, {MAC}); EtherRewrite({MAC}, {MAC}); EtherVLANEncap(0x800, {MAC}, {MAC}, 5); StripIPHeader
    IPEncap(4, {IP}, {IP}); UDPIPEncap({IP}, 1, {IP}, 2); IP6Encap(4, {IP6}, {IP6}); UDPIP6Encap({IP6}, 1, {IP6}, 2)
    CheckUDPHeader; SetUDPChecksum; IPMirror; IPFilter(deny tcp, allow all); IPFilter(allow all, CONNTRACK true)
    Monitor; LoadBalancer({IP}, [{IP6}]); TrafficShaper(4000Gbps); IDS({RULES}); HTTPParser
    VPNEncap({IP}, {IP}, 256, EPHEMERAL true)"""
IPV4 = f"""CheckIPHeader; MarkIPHeader; DecIPTTL; SetIPChecksum; SetIPDSCP(3); FixIPSrc({IP}); IPGWOptions({IP})
    RadixIPLookup(0.0.0.0/0 0); IPFragmenter(576); IPReassembler; IPRewriter(pattern {IP} 1024-65535 - - 0 0)
    IPAddrRewriter(pattern 10.0.0.0/8 - 0 0); ICMPError({IP}, timeexceeded); CheckIPHeader(OFFSET 2); CheckTCPHeader"""
IPV6 = f"CheckIP6Header; DecIP6HLIM; LookupIP6Route(::/0 0); ICMP6Error({IP6}, 3); CheckIP6Header(OFFSET 2)"


def cycles(element: str, traffic: str) -> float:
    source = f"TrafficGenerator(LIMIT {PACKETS}, STOP true, DRAIN 0, {TRAFFIC[traffic]}"
    command = [dataplane(), "--cycles", "--fuse=off", "-h", "stats", "-e", f"{source} -> e :: {element} -> Discard"]
    stats = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return float(stats["cycles"]["e"]["cycles"] / PACKETS)


def main() -> None:
    print(f"{'':50}" + "".join(f"{name:>8}" for name in TRAFFIC))
    for elements, kinds in ((BOTH, TRAFFIC), (IPV4, ["64 B", "IMIX"]), (IPV6, ["IPv6"])):
        for element in map(str.strip, elements.replace("\n", ";").split(";")):
            if element.startswith(tuple(sys.argv[1:]) or ""):
                cells = (f"{cycles(element, name):8.1f}" if name in kinds else " " * 8 for name in TRAFFIC)
                print(f"{element:50.49}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
