// Ports: 0 leads to the entry, 1 and 2 to the processors, and 3 gives the packets that pass.
require(library link.click);

client :: SplitBoxClient($BUNDLE);
messages :: Receive -> client;

FromDPDKDevice(0) -> messages;
FromDPDKDevice(1) -> messages;
FromDPDKDevice(2) -> messages;

client [0] -> ToDPDKDevice(3);
client [1] -> Send(client_ip, entry_ip) -> ToDPDKDevice(0);
client [2] -> Send(client_ip, processor1_ip) -> ToDPDKDevice(1);
client [3] -> Send(client_ip, processor2_ip) -> ToDPDKDevice(2);
