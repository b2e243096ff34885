// ParaBox around the namespaces of chains/kernel-functions.sh. The kernel runs a function on the thread that sends to
// it, so each has a thread, as far as there are any. The switch shares the first.
box :: ParaBox($CHAIN);
FromDPDKDevice(0, MAXTHREADS 1, THREADOFFSET 0) -> box -> ToDPDKDevice(1);

box [1] -> ToDPDKDevice(2);
box [2] -> NFPRuntime(1) -> ToDPDKDevice(3);
box [3] -> NFPRuntime($SHAPER_THREAD) -> ToDPDKDevice(4);

FromDPDKDevice(2, THREADOFFSET 0) -> [1] box;
FromDPDKDevice(3, THREADOFFSET 0) -> [2] box;
FromDPDKDevice(4, THREADOFFSET 0) -> [3] box;
