// weir-dp --plugin ./quota.so quota.click -h sent.count -h quota.drops
// One flow of 100-byte IP packets, of which ten fit.
InfiniteSource(LENGTH 72, LIMIT 25, STOP true)
    -> UDPIPEncap(10.0.0.1, 1234, 10.0.0.2, 80)
    -> quota :: Quota(1000)
    -> sent :: Counter
    -> Discard;
