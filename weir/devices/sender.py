"""A packet generator as a workload. Its `params` are TrafficGenerator's arguments, such as `RATE` and `SIZE`."""

from weir.devices.weir import Weir


class Sender(Weir):
    def config_path(self) -> str:
        arguments = ", ".join(f"{name.upper()} ${name}" for name in self.role.params)
        text = f"TrafficGenerator({arguments}) -> ToDPDKDevice(0, BLOCKING false);\n"
        return self.site.host.write(self.site.path("click"), text)
