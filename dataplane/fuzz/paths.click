// The paths that fuzzed frames take, and the handlers that fuzzed commands reach. Nothing here leaves the process.
AddressInfo(me 10.0.0.1/24 fd00::1/64 02:00:00:00:00:01);
elementclass IP { input -> Strip(14) -> CheckIPHeader(CHECKSUM false) -> output }
elementclass IP6 { input -> Strip(14) -> CheckIP6Header(PROCESS_EH true) -> output }
elementclass AnyIP { input -> c :: Classifier(12/86dd, -) => IP6, IP -> output }
// Frames from 10.0.0.0/24 are requests, and the rest replies.
elementclass Sides { input -> AnyIP -> IPClassifier(src net 10.0.0.0/24, -) => [0,1]output }
Idle -> paths :: Tee;
end :: Counter -> Discard;

paths[0] -> IP -> options :: IPGWOptions(me) -> FixIPSrc(me) -> ttl :: DecIPTTL -> cut :: IPFragmenter(68)
    -> routes :: RadixIPLookup(10.0.0.0/8 0, 0.0.0.0/0 10.0.0.9 0) -> arp :: ARPQuerier(me) -> end;
options[1], ttl[1], cut[1] -> ICMPError(me, unreachable, needfrag) -> end;
paths[1] -> t1 :: Tee => [1]arp, ARPResponder(me), CheckARPHeader(OFFSET 14), ARPPrint(OUTFILE /dev/null) -> end;
paths[2] -> IP -> whole :: IPReassembler -> ICMPPingResponder -> end;
paths[3] -> IP6 -> hops :: DecIP6HLIM -> GetIP6Address(24) -> routes6 :: LookupIP6Route(::/0 0)
    -> nd :: IP6NDSolicitor(me, me) -> end;
hops[1] -> ICMP6Error(me, 3) -> end;
paths[4] -> t4 :: Tee => [1]nd, IP6NDAdvertiser(me me) -> end;
paths[5] -> AnyIP -> IPPrint(CONTENTS hex, ID true, OUTFILE /dev/null) -> IP6Print(OUTFILE /dev/null)
    -> Print(OUTFILE /dev/null) -> end;
paths[6] -> IP -> ToIPSummaryDump(/dev/null, BAD_PACKETS true, FIELDS src sport dst dport proto ip_opt ip_frag ip_len
    tcp_seq tcp_flags tcp_opt tcp_sack udp_len icmp_type icmp_code payload payload_len);
paths[7] -> AnyIP -> Tee => CheckTCPHeader, CheckUDPHeader, CheckICMPHeader, SetTCPChecksum, SetUDPChecksum,
    SetICMPChecksum, SetIPChecksum, IPMirror, StripIPHeader, StripTCPHeader, MarkIPCE(FORCE true), SetIPDSCP(3) -> end;
paths[8] -> Tee => VLANDecap, StripEtherVLANHeader, VLANEncap(5), EtherMirror, HostEtherFilter(me), Pad(90),
    Truncate(20), Search("GET"), HashSwitch(26, 8), StoreData(40, abcd), MoveData(2, 30, 8), NumberPacket(40),
    EtherRewrite(me, me), GetIPAddress(30), StoreIPAddress(me, 26), Resize(-4, 9), DropBroadcasts -> end;
paths[9] -> bridge :: EtherSwitch -> Queue(8) -> shaper :: Shaper(1000) -> Unqueue -> end;
Idle -> [1]bridge[1] -> end;
paths[10] -> AnyIP -> wall :: IPFilter(allow dst port 80 or 21 or 53 or icmp, deny all, CONNTRACK true, CAPACITY 64)
    -> monitor :: Monitor(CAPACITY 64) -> TrafficShaper(1Mbps) -> end;
paths[11] -> Sides [0,1] => [0,1] nat :: IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 1, drop, MAPPING_CAPACITY 32);
nat[0] -> FTPPortMapper(nat, nat, 0) -> end;
nat[1] -> end;
paths[12] -> IP -> Tee => ICMPRewriter(nat ping), ping :: ICMPPingRewriter(pattern 192.0.2.1 - 1-99 0 0),
    IPAddrRewriter(pattern 192.0.2.0/28 - 0 0), IPAddrPairRewriter(pattern 192.0.2.1 192.0.2.2 0 0) -> end;
paths[13] -> Sides [0,1] => [0,1] spread :: LoadBalancer(172.16.0.2:80, 172.16.0.3:80, [fd00::2]:80, CAPACITY 64) [0,1] => end, end;
paths[14] -> Sides [0,1] => [0,1] FlowTable(CAPACITY 64) [0,1] => Monitor, Null => [0,1] IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0, drop)
    -> LoadBalancer(172.16.0.2) -> end;
paths[15] -> AnyIP -> http :: HTTPParser(CAPACITY 64) -> end;
paths[16] -> AnyIP -> ips :: IPS(QUIET true, CAPACITY 64, WINDOW 64, LOG /dev/null, TIMEOUT 1,
    RULE 'alert tcp any any -> any any (content:"GET"; http_method; content:"a/b"; http_uri; sid:1;)',
    RULE 'alert tcp any any -> any any (content:"id="; http_cookie; content:"x"; http_client_body; sid:2;)',
    RULE 'alert tcp any any -> any any (file_data; content:"hello"; pcre:"/w.rld/R"; sid:3;)',
    RULE 'alert ip any any -> any any (content:"PO"; byte_jump:1,0,relative; byte_test:2,>,9,0,relative; sid:4;)',
    RULE 'drop udp any any -> any any (content:"evil"; nocase; sid:5;)') -> end;
paths[17] -> AnyIP -> Tee => VPNDecap(256, EPHEMERAL true), VPNDecap(256, EPHEMERAL true, PROTOCOL ah),
    VPNDecap(256, EPHEMERAL true, PROTOCOL ah+esp), VPNEncap(me:ip, 192.0.2.2, 256, EPHEMERAL true, PROTOCOL ah+esp),
    IPEncap(4, me, me), UDPIP6Encap(me, 1, me, 2), ICMPPingEncap(me, me) -> end;
paths[18] -> sink :: TrafficSink(generator);
generator :: TrafficGenerator(ACTIVE false, FLOWS 4) -> end;
