"""stress-ng, for loads on the CPU, caches and memory. `params: {cpu: 1, cpu_load: 50}` are its long options."""

from weir.devices._workload import Workload


class StressNg(Workload):
    tool = "stress_ng"
    default = "stress-ng"

    def version(self) -> str | None:
        return self.site.run([self.program, "--version"], check=False).stdout.partition(" (")[0] or None

    def start(self) -> None:
        settings = self.settings() or ({} if self.role.flags else {"cpu": "1"})
        options = [word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", value)]
        self.launch([self.program, "--timeout", "0", "--metrics-brief", *options], "dispatching hogs")
