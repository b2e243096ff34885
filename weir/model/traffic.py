"""The `traffic` section of a scenario: what the generator sends."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from weir.model.base import LocalFile, Model, Ratio, quantity

MAX_FLOWS = 10_000_000
MAX_FRAME = 9216
USUAL_MTU = 1500
ETHERNET_BYTES = 14
FCS_BYTES = 4
TAG_BYTES = 6
"""The end of each payload holds a sequence number."""

# The letters of RFC 6985 section 4, without `j`, which is too long, and `z`, which depends on the link.
GENOME = dict(zip("abcdefghi", (64, 128, 256, 512, 1024, 1280, 1518, 2112, 9000), strict=True))
IMIX = (64, 570, 64, 64, 570, 64, 1518, 64, 570, 64, 64, 570)


class Span(NamedTuple):
    """Both ends are included."""

    first: int
    last: int

    @property
    def size(self) -> int:
        return self.last - self.first + 1


def address_range(text: str) -> tuple[IPv4Address | IPv6Address, IPv4Address | IPv6Address]:
    """The ends of `10.0.0.1`, `10.0.0.0/8` or `10.0.0.1-10.0.0.9`."""
    if "-" not in text:
        network = ip_network(text.strip(), strict=False)
        return network[0], network[-1]
    first, last = (ip_address(end.strip()) for end in text.split("-", 1))
    if first.version != last.version or int(first) > int(last):
        raise ValueError(f"expected the lower address and then the higher, of one IP version, not {text!r}")
    return first, last


def port_range(text: str) -> Span:
    match = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", text)
    if not match or not int(match[1]) <= int(match[2] or match[1]) <= 65535:
        raise ValueError(f"expected a port or a range such as 1024-65535, not {text!r}")
    return Span(int(match[1]), int(match[2] or match[1]))


def _addresses(text: str) -> str:
    return "{}-{}".format(*address_range(text))


def _ports(value: Any) -> str:
    return "{}-{}".format(*port_range(str(value)))


def _count(value: Any) -> Any:
    number = quantity(value, {"": 1, "k": 1e3, "m": 1e6}, "a count such as 1000, 64k or 10M")
    return round(number, 6) if isinstance(number, float) else number


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _size(value: Any) -> Any:
    value = _lower(value)
    if value is None or value == "imix" or (isinstance(value, str) and value and set(value) <= set(GENOME)):
        return value
    parts = (
        re.split(r"[\s,]+", value) if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    )
    if not 0 < len(parts) <= 1024 or not all(str(part).isdecimal() and 64 <= int(part) <= MAX_FRAME for part in parts):
        raise ValueError(
            f"expected a frame size from 64 to {MAX_FRAME} with the FCS, a list of up to 1024, "
            f"imix, or RFC 6985 letters such as aaafg, not {value!r}"
        )
    return int(parts[0]) if len(parts) == 1 else tuple(int(part) for part in parts)


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["integer", "string"]})
_ANY_CASE = BeforeValidator(_lower)
Addresses = Annotated[str, AfterValidator(_addresses)]
Ports = Annotated[str, BeforeValidator(_ports), _NUMBER_OR_TEXT]
Mac = Annotated[str, Field(pattern=r"^([0-9a-f]{2}:){5}[0-9a-f]{2}$"), _ANY_CASE]

# Ranges set aside for benchmarks (RFC 2544 appendix C.2.2, RFC 5180 section 8), so a stray frame goes nowhere.
# The latter misprints its prefix as 2001:200::/48 (erratum 1752).
_DEFAULT_ADDRESSES = {4: ("198.18.0.0/16", "198.19.0.0/16"), 6: ("2001:2::/64", "2001:2:0:1::/64")}
_EXCLUDES = {
    "capture": ("size", "flows", "distribution", "churn", "routes", "rules", "payload", "payload_text", "payload_file"),
    "rules": ("src", "dst", "src_port", "dst_port", "protocol", "routes"),
    "routes": ("dst",),
    "payload_text": ("payload", "payload_file"),
    "payload_file": ("payload",),
}


class Traffic(Model):
    size: Annotated[int | str | tuple[int, ...] | None, BeforeValidator(_size)] = None
    """Frame bytes with the FCS: a number, a repeating list, `imix`, or RFC 6985 letters. Default: the smallest."""
    ip: Literal[4, 6] | None = None
    """The IP version. Default: that of `src` and `dst`, or else 4."""
    protocol: Annotated[Literal["udp", "tcp"], _ANY_CASE] = "udp"
    flows: Annotated[int, Field(ge=1, le=MAX_FLOWS), BeforeValidator(_count), _NUMBER_OR_TEXT] = 1024
    """Distinct 5-tuples, spread over the ranges below."""
    distribution: Annotated[Literal["uniform", "zipf", "trains"], _ANY_CASE] = "uniform"
    """Which flow comes next: each in turn, by Zipf's law, or in runs of 1 to 128 packets of which most are short."""
    zipf: float = Field(1.0, gt=0, le=4)
    """The exponent of Zipf's law."""
    churn: Ratio = 0
    """The share of packets that start a new flow, in place of an old one."""
    src: Addresses | None = None
    """An address, a prefix, or `first-last`. Default: 198.18.0.0/16 or 2001:2::/64."""
    dst: Addresses | None = None
    """The same. Default: 198.19.0.0/16 or 2001:2:0:1::/64."""
    src_port: Ports = "1024-65535"
    dst_port: Ports = "1024-65535"
    routes: LocalFile | None = None
    """Draw destinations from the prefixes that begin this file's lines. It may be compressed with gzip."""
    rules: LocalFile | None = None
    """Draw headers that match the TCP, UDP and any-protocol rules of this ClassBench file."""
    src_mac: Mac | None = None
    """Default: the port's own."""
    dst_mac: Mac | None = None
    """Default: that of the port's peer."""
    ttl: int = Field(64, ge=1, le=255)
    payload: Annotated[Literal["random", "zeros", "untouched"], _ANY_CASE] = "random"
    """`untouched` saves the copy, and so has no valid UDP or TCP checksum."""
    payload_text: str | None = Field(None, min_length=1)
    """Text that fills each payload, repeated."""
    payload_file: LocalFile | None = None
    """A file that is cut into successive payloads."""
    capture: LocalFile | None = None
    """A pcap or pcapng file to send in a loop, in place of made-up frames."""
    pacing: Annotated[Literal["constant", "poisson", "burst", "capture"], _ANY_CASE] = "constant"
    """The gaps between packets. `capture` keeps the capture's own, scaled to the load."""
    burst: int = Field(32, ge=1, le=1_000_000)
    """Packets that are due together under `burst` pacing."""
    bidirectional: bool = False
    """Also send each flow's replies into the second port. Rates and counts are the sum of both directions."""
    track: bool = True
    """Know packets by their sequence numbers. Turn it off for a device that encrypts; latency then cannot be had."""
    seed: int = Field(1, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        changed = self.changed
        for name, others in _EXCLUDES.items():
            if name in changed and (clash := [other for other in others if other in changed]):
                raise ValueError(f"{clash[0]} has no effect together with {name}; remove one of them")
        if self.pacing == "capture" and not self.capture:
            raise ValueError("pacing: capture needs a capture file")
        if self.capture and self.bidirectional:
            raise ValueError("a capture is sent into one port, so it cannot be bidirectional")
        if any(address.version != self.ip_version for address in (*self.sources, *self.destinations)):
            raise ValueError(f"src and dst must both be IPv{self.ip_version}")
        if self.rules and self.ip_version != 4:
            raise ValueError("ClassBench rules are IPv4")
        if min(self.sizes) < self.smallest_frame:
            raise ValueError(
                f"size {min(self.sizes)} is too small: IPv{self.ip_version} and {self.protocol.upper()} "
                f"with a sequence number need {self.smallest_frame} bytes"
            )
        if not (self.routes or self.rules or self.capture) and self.flows > self._tuples:
            raise ValueError(f"flows is {self.flows}, but the addresses and ports allow only {self._tuples}")
        return self

    @property
    def changed(self) -> set[str]:
        """The settings that differ from their defaults."""
        return {name for name, field in type(self).model_fields.items() if getattr(self, name) != field.default}

    @property
    def jumbo_mtu(self) -> int | None:
        """The MTU that the frames need, if the usual one is too small."""
        return mtu if (mtu := max(self.sizes) - ETHERNET_BYTES - FCS_BYTES) > USUAL_MTU else None

    @property
    def ip_version(self) -> int:
        return self.ip or (6 if ":" in (self.src or self.dst or "") else 4)

    @property
    def sources(self) -> tuple[IPv4Address | IPv6Address, IPv4Address | IPv6Address]:
        return address_range(self.src or _DEFAULT_ADDRESSES[self.ip_version][0])

    @property
    def destinations(self) -> tuple[IPv4Address | IPv6Address, IPv4Address | IPv6Address]:
        return address_range(self.dst or _DEFAULT_ADDRESSES[self.ip_version][1])

    @property
    def smallest_frame(self) -> int:
        headers = 14 + {4: 20, 6: 40}[self.ip_version] + {"udp": 8, "tcp": 20}[self.protocol]
        return max(64, headers + TAG_BYTES + FCS_BYTES)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The exact sequence of frame sizes, with the FCS. It says nothing about a capture."""
        if self.size is None:
            return (self.smallest_frame,)
        if self.size == "imix":
            return tuple(max(size, self.smallest_frame) for size in IMIX)
        if isinstance(self.size, str):
            return tuple(GENOME[letter] for letter in self.size)
        return (self.size,) if isinstance(self.size, int) else self.size

    @property
    def _tuples(self) -> int:
        count = port_range(self.src_port).size * port_range(self.dst_port).size
        for first, last in (self.sources, self.destinations):
            count *= int(last) - int(first) + 1
        return count
