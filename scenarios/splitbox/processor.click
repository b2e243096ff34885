// Ports: 0 leads to the entry, and 1 to the client. With more threads, each reads a queue of both.
require(library link.click);

processor :: SplitBoxProcessor($BUNDLE);
messages :: Receive -> processor;

FromDPDKDevice(0) -> messages;
FromDPDKDevice(1) -> messages;

processor [0] -> Send($ADDRESS, entry_ip) -> ToDPDKDevice(0);
processor [1] -> Send($ADDRESS, client_ip) -> ToDPDKDevice(1);
