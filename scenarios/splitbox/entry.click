// Ports: 0 takes the traffic, 1 leads to the client, and 2 and 3 to the processors.
require(library link.click);

entry :: SplitBoxEntry($BUNDLE);
messages :: Receive -> [1] entry;

FromDPDKDevice(0) -> MarkIPHeader(14) -> entry;
FromDPDKDevice(1) -> messages;
FromDPDKDevice(2) -> messages;
FromDPDKDevice(3) -> messages;

entry [0] -> Send(entry_ip, client_ip) -> ToDPDKDevice(1);
entry [1] -> Send(entry_ip, processor1_ip) -> ToDPDKDevice(2);
entry [2] -> Send(entry_ip, processor2_ip) -> ToDPDKDevice(3);
