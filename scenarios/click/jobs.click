// The two jobs of the FastClick paper's tests, without their ports.

elementclass Forward { input -> EtherMirror -> output }

elementclass Route {
    errors :: Discard;
    input
        -> kind :: Classifier(12/0800, -)
        -> Paint(1)
        -> Strip(14)
        -> CheckIPHeader
        -> DirectIPLookup(198.18.0.0/16 192.0.2.3 0, 198.19.0.0/17 192.0.2.2 0, 198.19.128.0/17 192.0.2.4 0)
        -> DropBroadcasts
        -> same_link :: PaintTee(2)
        -> options :: IPGWOptions(192.0.2.1)
        -> FixIPSrc(192.0.2.1)
        -> ttl :: DecIPTTL
        -> mtu :: IPFragmenter(1500)
        -> EtherEncap(0x0800, 02:00:00:00:01:02, 02:00:00:00:01:01)
        -> output;
    kind[1], same_link[1], options[1], ttl[1], mtu[1] -> errors;
}
