// Port 0 is the cluster's network, port 1 faces the clients, and port 2 the servers.
// Hosts on both sides have a fixed neighbour entry for 02:00:00:00:00:01, and the address 02:00:00:00:00:02.
elementclass Receive { $port | FromDPDKDevice($port) -> Classifier(12/0800) -> Strip(14) -> CheckIPHeader -> output }
elementclass Send { $port | input -> EtherEncap(0x0800, 02:00:00:00:00:01, 02:00:00:00:00:02) -> ToDPDKDevice($port) }

FromDPDKDevice(0, PROMISC true) -> switch :: ActorSwitch(0, KEY_FILE cluster.key) -> ToDPDKDevice(0);
Receive(1) -> [1] switch [1] -> Send(2);
Receive(2) -> [2] switch [2] -> Send(1);
