// weir-dp --plugin ./quota.so quota.click -h sent.count -h quota.drops
// One flow of 100-byte IP packets, of which ten fit.
TrafficGenerator(SIZE 118, FLOWS 1, LIMIT 25, STOP true)
    -> CheckIPHeader(OFFSET 14)
    -> quota :: Quota(1000)
    -> sent :: Counter
    -> Discard;
