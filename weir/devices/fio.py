"""fio, for a set load on storage. `params: {rw: randread, rate: 20m}` are its job's options."""

from collections.abc import Mapping
from typing import ClassVar

from weir.devices._workload import Workload
from weir.devices.base import Counters

_READ_KIB, _WRITTEN_KIB = 5, 46
"""Fields of its terse format, version 3."""


class Fio(Workload):
    tool = default = "fio"
    defaults: ClassVar[Mapping[str, str]] = {
        "rw": "write",
        "bs": "64k",
        "size": "64m",
        "direct": "1",
        "runtime": "365d",
    }

    def version(self) -> str | None:
        return self.site.run([self.program, "--version"], check=False).stdout.strip() or None

    def start(self) -> None:
        file = self.data_file().replace(":", r"\:")
        reporting = ["--output-format=terse", "--terse-version=3", "--status-interval=100ms", "--group_reporting"]
        job = [f"--{name}={value}" for name, value in ({"filename": file} | self.settings()).items()]
        self.launch([self.program, *reporting, "--name=weir", "--time_based", *job], r"^3;fio")

    def counters(self) -> Counters:
        lines = self.process.output().split("\n")[:-1] if self.process else []
        if not (reports := [line for line in lines if line.startswith("3;fio")]):
            return Counters()
        fields = reports[-1].split(";")
        return Counters(others={"read_kib": int(fields[_READ_KIB]), "written_kib": int(fields[_WRITTEN_KIB])})
