"""Where the controller keeps its state. A write succeeds only if nobody has written since the read."""

import base64
import fcntl
import json
import os
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ValidationError

from weir.model.errors import BadInput, TestbedError


class State(BaseModel):
    format: Literal[1] = 1
    epoch: int = 0
    members: dict[str, str] = {}
    """Each one's word."""
    expelled: list[str] = []
    drained: list[str] = []
    """By an operator."""
    parked: list[str] | None = None
    """For want of load. At first, the standbys."""

    def expel(self, name: str) -> None:
        self.expelled.append(self.members.pop(name))


class StoreError(TestbedError):
    pass


class Store(Protocol):
    def read(self) -> State: ...

    def replace(self, old: State, new: State) -> bool: ...


def _parse(text: bytes, source: object) -> State:
    try:
        return State.model_validate_json(text)
    except ValidationError:
        raise BadInput(f"{source} is not the state of a cluster controller") from None


class FileStore:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> State:
        return _parse(self.path.read_bytes(), self.path) if self.path.exists() else State()

    def replace(self, old: State, new: State) -> bool:
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            if self.read() != old:
                return False
            draft = self.path.with_name(self.path.name + ".draft")
            with draft.open("w") as file:
                file.write(new.model_dump_json(indent=1))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
            os.fsync(folder)
            return True
        finally:
            os.close(folder)


def _encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class EtcdStore:
    """Through the JSON gateway of etcd's version 3 API."""

    # In seconds. A write waits for disks, and etcd itself gives it 7. The read before it has passed over dead servers.
    READ_PATIENCE, WRITE_PATIENCE = 2, 10

    def __init__(self, urls: list[str], name: str) -> None:
        self.urls = list(urls)
        self.key = f"/weir/cluster/{name}"
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def read(self) -> State:
        found = self._call("range", {"key": _encode(self.key)}, self.READ_PATIENCE).get("kvs")
        return _parse(base64.b64decode(found[0]["value"]), f"etcd's key {self.key}") if found else State()

    def replace(self, old: State, new: State) -> bool:
        key = _encode(self.key)
        absent = {"target": "CREATE", "create_revision": 0}
        unchanged = {"target": "VALUE", "value": _encode(old.model_dump_json())}
        request = {
            "compare": [{"key": key} | (unchanged if old.epoch else absent)],
            "success": [{"request_put": {"key": key, "value": _encode(new.model_dump_json())}}],
        }
        return bool(self._call("txn", request, self.WRITE_PATIENCE).get("succeeded"))

    def _call(self, method: str, request: dict[str, Any], patience: float) -> dict[str, Any]:
        failures, body = [], json.dumps(request).encode()
        for url in list(self.urls):
            try:
                with self._opener.open(f"{url.rstrip('/')}/v3/kv/{method}", body, patience) as reply:
                    return dict(json.load(reply))
            except (OSError, ValueError, HTTPException) as error:
                failures.append(f"{url}: {error}")
                self.urls.append(self.urls.pop(0))
        raise StoreError(f"etcd does not answer ({'; '.join(failures)})")
