// SplitBox's messages travel as UDP payloads. These suit a direct cable; across routers, put in real addresses.
// Every message is authenticated, so the UDP checksum is left out.

elementclass Send { $from, $to |
    input -> UDPIPEncap($from, 7000, $to, 7000, CHECKSUM false)
          -> EtherEncap(0x0800, 02:00:00:00:00:01, 02:00:00:00:00:02) -> output
}

elementclass Receive {
    input -> CheckIPHeader(OFFSET 14) -> Strip(42) -> output
}

AddressInfo(entry_ip 192.0.2.1, client_ip 192.0.2.2, processor1_ip 192.0.2.11, processor2_ip 192.0.2.12);
