"""What bench/elements.py times: each element on its usual path, and then the paths that few packets should take."""

from dataclasses import dataclass, replace

from weir.model.install import SCENARIOS

SMALL, IMIX, MIXED, IPV6 = COLUMNS = ("64 B", "IMIX", "TCP and UDP", "IPv6")
V4, V6, ONE, OWN = (SMALL, IMIX, MIXED), (IPV6,), (SMALL,), ()


@dataclass(frozen=True)
class Case:
    """Packets come as Ethernet frames whose IP header is marked."""

    element: str  # named `e`
    note: str = ""
    before: str = ""  # prepares the packets, untimed
    wiring: str = "input -> e -> output"
    columns: tuple[str, ...] = COLUMNS  # OWN for a source
    traffic: str = ""  # settings for the generator
    out: float = 1  # packets that must come out for each that goes in, or the case took another path


def each(elements: str, **settings) -> list[Case]:
    return [Case(text.strip(), **settings) for text in elements.strip().replace("\n", ";").split(";")]


MAC, IP, IP6 = "2:0:0:0:0:1", "10.0.0.1", "fd00::1"
RULES = f'"{SCENARIOS}/rules/benchmark.rules", QUIET true'
NAT = f"pattern {IP} 1024-65535 - -"
KEYS = "256, EPHEMERAL true"
ENCAP = f"VPNEncap({IP}, {IP}, {KEYS})"
FIREWALL, TRACKER = "IPFilter(deny tcp dst port 23, allow all)", "IPFilter(allow all, CONNTRACK true)"
BALANCER = f"LoadBalancer({IP}, 10.0.0.2, [{IP6}])"
TCP = {"traffic": "TCP true", "columns": (SMALL, IMIX, IPV6)}
UDP = {"columns": (SMALL, IMIX, IPV6)}
NEW = {"traffic": "CHURN 1"}

BARE = "Strip(14)"
TO_IP6 = "GetIP6Address(38)"
FRAGMENTS = "Strip(14) -> IPFragmenter(576)"
PING = f"Strip(42) -> ICMPPingEncap({IP}, 10.0.0.2)"
# The IP header grows over the UDP header, which becomes a Record Route with room for one address.
OPTIONS = r"StoreData(14, \<47>) -> StoreData(34, \<07070400 00000000>) -> MarkIPHeader(14) -> SetIPChecksum"
ARP_REQUEST = r"StoreData(12, \<0806 0001 0800 0604 0001 020000000002 0a000002 000000000000 0a000001>)"
HOST6 = "fd00{:028x}".format
SOLICITATION = rf"StoreData(18, \<0020 3aff {HOST6(2)} {HOST6(1)} 87007e9b 00000000 {HOST6(1)} 0101 020000000002>)"

FORK = "input -> e; e[0] -> output; e[1] -> output"
ERRORS = "input -> e -> Discard; e[1] -> {} -> output"
SINK = "input -> e; Idle -> output"
SOURCE = {"wiring": "input -> Idle; e -> output", "columns": OWN}
QUEUED = "input -> e -> Unqueue(32) -> output"
PULLED = {"note": "between Queue and Unqueue", "wiring": "input -> Queue -> e -> Unqueue(32) -> output"}
PULLER = {"note": "after a Queue", "wiring": "input -> Queue -> e -> output"}
SCHEDULED = {
    "note": "between two Queues and Unqueue",
    "wiring": "input -> s :: RoundRobinSwitch; s[0] -> Queue -> [0]e; s[1] -> Queue -> [1]e -> Unqueue(32) -> output",
}
ANSWERED = "input -> e -> output; e[1] -> {} -> [1]e"
UNANSWERED = "input -> e -> output; Idle -> [1]e; e[1] -> Discard"

BYTES = [
    *each("""Null; PushNull; Counter; AverageCounter; Paint(1); CheckPaint(0); DropBroadcasts; CheckLength(2000)
        Strip(14); Truncate(40); Pad(100); Resize(4, 4); StoreData(30, ab); MoveData(0, 6, 6); NumberPacket(30)
        SetTimestamp; AdjustTimestamp(1); MarkMACHeader; StripToNetworkHeader; StripIPHeader
        UnstripAnno; SpendCycles(0)"""),
    *each("Unstrip(14)", before=BARE),
    *each("SetTimestampDelta; TimeFilter(START 1)", before="SetTimestamp"),
    Case("StripTCPHeader", **TCP),
    Case("CheckNumberPacket(30, COUNT 1000000)", before="NumberPacket(30)"),
    Case("Search(needle)", "not found", wiring=FORK),
    Case("Clipboard(0/6)", wiring="input -> e -> [1]e[1] -> output"),
    Case("Script(TYPE PACKET, return 0)"),
    *each("Discard; Idle", wiring=SINK, out=0),
]

SWITCHES = [
    *each("Switch(0); PaintSwitch; PaintRR; Classifier(23/11, -); HashSwitch(26, 8); RandomSwitch", wiring=FORK),
    *each("RoundRobinSwitch; BatchSwitch(1, 1); RandomSample(0.5); PaintTee(1); IPClassifier(tcp, -)", wiring=FORK),
    *each("RatedSplitter(1000000); BandwidthRatedSplitter(1Gbps)", wiring=FORK),
    *each("Tee; PaintTee(0)", note="with a copy", wiring=FORK, out=2),
    Case("Hub", wiring="input -> e -> Discard; Idle -> [1]e[1] -> output"),
]

QUEUES = [
    *each("Queue; SimpleQueue; FrontDropQueue", note="and Unqueue", wiring=QUEUED),
    Case("MixedQueue", "and Unqueue", wiring=f"{QUEUED}; Idle -> [1]e"),
    Case("RED(500, 900, 0.1)", "before Queue and Unqueue", wiring="input -> e -> Queue -> Unqueue(32) -> output"),
    *each("Unqueue(32); RatedUnqueue(4000000000); BandwidthRatedUnqueue(4000Gbps); DelayUnqueue(0)", **PULLER),
    Case("LinkUnqueue(0, 4000Gbps)", **PULLER),
    *each("PullNull; PullTee; Shaper(4000000000); BandwidthShaper(4000Gbps); DelayShaper(0); PullSwitch(0)", **PULLED),
    *each("PrioSched; RoundRobinSched; DRRSched; StrideSched(1, 1); TimeSortedSched", **SCHEDULED),
    Case("Pipeliner", "on one thread"),
    Case("TrafficShaper(4000Gbps)"),
]

ETHERNET = [
    *each(f"EtherMirror; EtherRewrite({MAC}, {MAC}); StoreEtherAddress({MAC}, dst); VLANEncap(5); SetVLANAnno(5)"),
    Case(f"HostEtherFilter({MAC}, DROP_OTHER false)"),
    *each(f"EtherEncap(0x800, {MAC}, {MAC}); EtherVLANEncap(0x800, {MAC}, {MAC}, 5)", before=BARE),
    *each("VLANDecap; StripEtherVLANHeader", before="VLANEncap(5)"),
    Case(
        "EtherSwitch",
        before=f"EtherRewrite(2:0:0:0:0:2, {MAC}) -> [1]e; e[0] -> EtherMirror",
        wiring="input -> e; e[1] -> output",
    ),
    Case("CheckARPHeader(14)", before=ARP_REQUEST, columns=ONE),
    Case(f"ARPResponder({IP} {MAC})", before=ARP_REQUEST, columns=ONE),
    Case(
        f"ARPQuerier({IP}, {MAC})",
        before="Strip(14) -> SetIPAddress(10.0.0.2)",
        wiring=ANSWERED.format("ARPResponder(10.0.0.2 2:0:0:0:0:2)"),
        columns=V4,
    ),
    Case(
        f"IP6NDSolicitor({IP6}, {MAC})",
        before="Strip(14) -> SetIP6Address(fd00::2)",
        wiring=ANSWERED.format("IP6NDAdvertiser(fd00::2/128 2:0:0:0:0:2)"),
        columns=V6,
    ),
    Case(f"IP6NDAdvertiser(::/0 {MAC})", before=f"Pad(86) -> {SOLICITATION}", columns=V6),
]

IP_HEADERS = [
    *each(
        f"""CheckIPHeader(14); MarkIPHeader(14); DecIPTTL; SetIPChecksum; SetIPDSCP(3); SetIPECN(ce); MarkIPCE(true)
        FixIPSrc({IP}); IPGWOptions({IP}); GetIPAddress(30); SetIPAddress({IP}); StoreIPAddress({IP}, dst)
        RadixIPLookup(198.19.0.0/16 0)""",
        columns=V4,
    ),
    *each("IPFragmenter(1500); IPReassembler", note="whole packets", before=BARE, columns=V4),
    *each(
        f"""CheckIP6Header(OFFSET 14); MarkIP6Header(14); DecIP6HLIM; GetIP6Address(38); SetIP6Address({IP6})""",
        columns=V6,
    ),
    Case("LookupIP6Route(2001:2:0:1::/64 0)", before=TO_IP6, columns=V6),
    Case("IPMirror"),
    *each(
        f"""IPEncap(4, {IP}, {IP}); UDPIPEncap({IP}, 1, {IP}, 2)
        ICMPIPEncap({IP}, {IP}, echo); ICMPPingEncap({IP}, {IP})
        IP6Encap(4, {IP6}, {IP6}); UDPIP6Encap({IP6}, 1, {IP6}, 2)""",
        before=BARE,
    ),
    Case(f"UDPIPEncap({IP}, 1, {IP}, 2, CHECKSUM false)", "without a checksum", BARE),
    *each("CheckUDPHeader; SetUDPChecksum", **UDP),
    *each("CheckTCPHeader; SetTCPChecksum", **TCP),
    *each("CheckICMPHeader; SetICMPChecksum; ICMPPingResponder", before=PING, columns=(SMALL, IMIX)),
]

FUNCTIONS = [
    Case(FIREWALL, "two rules"),
    Case(TRACKER, "tracking"),
    *each("Monitor; FlowTable"),
    Case(BALANCER),
    *each(f"IPRewriter({NAT} 0 0); IPAddrRewriter(pattern 10.0.0.0/8 - 0 0)", columns=V4),
    Case("IPAddrPairRewriter(pattern 10.0.0.0/8 - 0 0)", columns=V4),
    Case(f"IPRewriter({NAT} 0 1, drop)", "replies", "e -> IPMirror", "input -> [1]e[1] -> output", V4),
    Case(f"UDPRewriter({NAT} 0 0)", columns=V4),
    Case(f"TCPRewriter({NAT} 0 0)", traffic="TCP true", columns=(SMALL, IMIX)),
    Case(f"ICMPPingRewriter(pattern {IP} - 1024-65535 0 0)", before=PING, columns=(SMALL, IMIX)),
    Case(
        "ICMPRewriter(nat)",
        before=f"Strip(14) -> nat :: IPRewriter({NAT} 0 0) -> ICMPError(10.0.0.2, unreachable, port)",
        columns=V4,
    ),
    Case(
        "FTPPortMapper(nat, nat, 0)",
        "no command",
        f"nat :: IPRewriter({NAT} 0 0)",
        traffic="TCP true",
        columns=(SMALL, IMIX),
    ),
    Case(
        "FlowTable",
        "with a firewall, NAT, balancer and monitor",
        wiring=f"input -> e -> {TRACKER} -> IPRewriter({NAT} 0 0) -> {BALANCER} -> Monitor -> output",
        columns=V4,
    ),
    *each(f"IDS({RULES}); IPS({RULES}); HTTPParser; {ENCAP}"),
    Case(f"VPNDecap({KEYS})", before=ENCAP),
    Case("Deduplicate", columns=V4),
    Case("Reduplicate", before="Deduplicate", columns=V4),
]

INPUT_AND_OUTPUT = [
    *each("InfiniteSource(LENGTH 60, BURST 32); RandomSource(60, BURST 32); TrafficGenerator", **SOURCE),
    Case("RatedSource(LENGTH 60, RATE 4000000000)", **SOURCE),
    Case(f"FastUDPFlows(0, -1, 60, {MAC}, {IP}, {MAC}, {IP}, 1024, 10)", **SOURCE),
    *each("FromDump(in.pcap); FromIPSummaryDump(in.txt)", **SOURCE),
    Case("FromDPDKDevice(0)", "with the null driver", **SOURCE),
    Case("ToDPDKDevice(0)", "with the null driver", wiring=SINK, out=0),
    *each("ToDump(/dev/null); ToIPSummaryDump(/dev/null, FIELDS src sport dst dport proto); Print(OUTFILE /dev/null)"),
    Case("IPPrint(OUTFILE /dev/null)", columns=V4),
    Case("IP6Print(OUTFILE /dev/null)", columns=V6),
    Case("ARPPrint(OUTFILE /dev/null)", before=f"{ARP_REQUEST} -> CheckARPHeader(14)", columns=ONE),
]

EXPIRED = Case("DecIPTTL", "expired", BARE, columns=V4, traffic="TTL 1")
RARE_PATHS = [
    replace(EXPIRED, note="expired, to ICMPError", wiring=ERRORS.format(f"ICMPError({IP}, timeexceeded)")),
    replace(
        EXPIRED,
        element="DecIP6HLIM",
        note="expired, to ICMP6Error",
        wiring=ERRORS.format(f"ICMP6Error({IP6}, 3)"),
        columns=V6,
    ),
    Case(f"ICMPError({IP}, unreachable, net)", before=BARE, columns=V4),
    Case(f"ICMP6Error({IP6}, 1)", before=BARE, columns=V6),
    Case("CheckIPHeader(14)", "bad checksum", r"StoreData(22, \<07>)", columns=V4, out=0),
    Case("CheckIP6Header(OFFSET 14)", "bad version", r"StoreData(14, \<50>)", columns=V6, out=0),
    Case("CheckUDPHeader", "bad checksum", r"StoreData(27, \<ff>)", **UDP, out=0),
    Case("CheckTCPHeader", "bad checksum", r"StoreData(27, \<ff>)", **TCP, out=0),
    *each(f"CheckIPHeader(14); IPGWOptions({IP})", note="Record Route", before=OPTIONS, columns=(SMALL, IMIX)),
    Case(FIREWALL, "with options", OPTIONS, columns=(SMALL, IMIX)),
    Case("IPFragmenter(576)", "one in 12 becomes three", BARE, columns=(IMIX,), out=14 / 12),
    Case(
        "IPFragmenter(28)",
        "too long, to ICMPError",
        r"Strip(14) -> StoreData(6, \<40>)",
        ERRORS.format(f"ICMPError({IP}, unreachable, needfrag)"),
        V4,
    ),
    Case("IPFragmenter(576)", "1,500 bytes into three", BARE, columns=ONE, traffic="SIZE 1518", out=3),
    Case("IPReassembler", "those fragments", FRAGMENTS, columns=ONE, traffic="SIZE 1518", out=1 / 3),
    Case(
        "IPReassembler",
        "first fragments only",
        f"{FRAGMENTS} -> Classifier(6/2000)",
        columns=ONE,
        traffic="SIZE 1518",
        out=0,
    ),
    *each(f"{TRACKER}; Monitor", note="fragments", before=FRAGMENTS, columns=ONE, traffic="SIZE 1518"),
    Case(f"ARPQuerier({IP}, {MAC})", "no neighbour answers", BARE, UNANSWERED, V4, out=0),
    Case(f"ARPQuerier({IP}, {MAC})", "a scan of new addresses", BARE, UNANSWERED, V4, **NEW, out=0),
    Case(f"IP6NDSolicitor({IP6}, {MAC})", "no neighbour answers", f"{TO_IP6} -> {BARE}", UNANSWERED, V6, out=0),
    Case("EtherSwitch", "unknown station", wiring="input -> e -> Discard; Idle -> [1]e[1] -> output"),
    Case("RadixIPLookup(10.0.0.0/8 0)", "no route", columns=V4, out=0),
    Case("LookupIP6Route(fd00::/8 0)", "no route", TO_IP6, columns=V6, out=0),
    Case("IPFilter(allow icmp)", "denied", out=0),
    Case("IPFilter(allow icmp, CONNTRACK true)", "denied while tracking", out=0),
    Case("IPRewriter(drop)", "no mapping", columns=V4, out=0),
    *each(f"{TRACKER}; Monitor; {BALANCER}", note="new flows", **NEW),
    Case(f"IPRewriter({NAT} 0 0)", "new flows", columns=V4, **NEW),
    Case(f"IDS({RULES})", "new flows", **NEW),
    Case("IPFilter(allow all, CONNTRACK true, CAPACITY 1000)", "full table", **NEW, out=0),
    Case("Monitor(CAPACITY 1000)", "full table", **NEW),
    Case(f"LoadBalancer({IP}, [{IP6}], CAPACITY 1000)", "full table", **NEW, out=0),
    Case(f"IPRewriter({NAT} 0 0, CAPACITY 1000)", "full table", columns=V4, **NEW, out=0),
    Case(f"IPRewriter({NAT} 0 0, CAPACITY 1000, GUARANTEE 0, UDP_GUARANTEE 0)", "evicting", columns=V4, **NEW),
    Case(f"IPRewriter(pattern {IP} 1024-2047 10.0.0.2 80 0 0)", "no port left", columns=V4, **NEW, out=0),
    Case(f"VPNDecap({KEYS})", "forged", f"{ENCAP} -> StoreData(52, forgery)", out=0),
    Case("Queue(10)", "full", wiring="input -> e -> Idle; Idle -> output", out=0),
    Case("TrafficShaper(1kbps)", "full", out=0),
]

SECTIONS = {
    "Bytes and annotations": BYTES,
    "Switches": SWITCHES,
    "Queues": QUEUES,
    "Ethernet": ETHERNET,
    "IP and transport": IP_HEADERS,
    "Functions": FUNCTIONS,
    "Input and output": INPUT_AND_OUTPUT,
    "Errors and rare paths": RARE_PATHS,
}

# Why a class that has ports has no case: by its name, or by the folder of its source.
EXCUSED = {
    "A timer sets their pace.": ["TimedSink", "TimedSource", "TimedUnqueue"],
    "Their cost is the kernel's: see [Ports and routing](io.md).": ["FromDevice", "ToDevice"],
    "It counts only its own generator's packets: see [Traffic](traffic.md).": ["TrafficSink"],
    "They work across threads: see [Chains](chains.md).": ["parallel"],
    "They work between parties: see [SplitBox](splitbox.md).": ["splitbox"],
    "They work in a cluster: see [Actors](actors.md).": ["actor"],
}
