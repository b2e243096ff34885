"""iozone, which writes a file and reads it back, over and over. Its `params` are `size`, `record` and `direct`."""

import re
from collections.abc import Mapping
from typing import ClassVar

from weir.devices._workload import Workload
from weir.devices.base import Counters
from weir.model.errors import BadInput, suggestion

_AGAIN = 'while "$@"; do :; done; exit 1'
"""It has no option to go on."""
_PASS = re.compile(r"^ +(\d+) +\d+ +(\d+) +\d+ +(\d+) +\d+ *$", re.MULTILINE)
"""The file's and the record's size in KiB, and the rates of write, rewrite, read and reread."""


class Iozone(Workload):
    tool = default = "iozone"
    defaults: ClassVar[Mapping[str, str]] = {"size": "64m", "record": "64k", "direct": "true"}

    def check(self) -> None:
        for name in self.role.params.keys() - self.defaults.keys():
            raise BadInput(f"iozone has no parameter {name!r}{suggestion(name, self.defaults)}")

    def version(self) -> str | None:
        found = re.search(r"Revision: ([\d.]+)", self.site.run([self.program, "-v"], check=False).stdout)
        return found[1] if found else None

    def start(self) -> None:
        settings = self.settings()
        options = ["-i", "0", "-i", "1", "-e", "-s", settings["size"], "-r", settings["record"], "-f", self.data_file()]
        direct = ["-I"] if settings["direct"].lower() in ("true", "1") else []
        self.launch(["sh", "-c", _AGAIN, "iozone", self.program, *options, *direct], "reclen")

    def counters(self) -> Counters:
        passes = _PASS.findall(self.process.output()) if self.process else []
        return Counters(details={"write_kib_s": int(passes[-1][1]), "read_kib_s": int(passes[-1][2])} if passes else {})
