// ParaBox around the namespaces of chains/kernel-functions.sh. The kernel runs a function on the thread that sends to
// it, so each has a thread, as far as there are any. The switch shares the first.
box :: ParaBox($CHAIN);
FromDPDKDevice(0, MAXTHREADS 1, THREADOFFSET 0) -> box -> ToDPDKDevice(1);

box [1] -> ToDPDKDevice(net_af_packet0);
box [2] -> NFPRuntime(1) -> ToDPDKDevice(net_af_packet1);
box [3] -> NFPRuntime($SHAPER_THREAD) -> ToDPDKDevice(net_af_packet2);

FromDPDKDevice(net_af_packet0, THREADOFFSET 0) -> [1] box;
FromDPDKDevice(net_af_packet1, THREADOFFSET 0) -> [2] box;
FromDPDKDevice(net_af_packet2, THREADOFFSET 0) -> [3] box;
