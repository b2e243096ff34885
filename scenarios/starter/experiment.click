// Frames arrive on port 0, and the generator counts what leaves by any port.
define($BURST 32);

FromDPDKDevice(0, BURST $BURST)
    -> Strip(14)
    -> CheckIPHeader
    -> DecIPTTL
    -> Unstrip(14)
    -> EtherMirror
    -> ToDPDKDevice(1);
