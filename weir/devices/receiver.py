"""Counts and discards what a sender sends."""

from weir.devices.weir import Weir


class Receiver(Weir):
    def config_path(self) -> str:
        text = "FromDPDKDevice(0) -> received :: Counter -> Discard;\n"
        return self.site.host.write(self.site.path("click"), text)
