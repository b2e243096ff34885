"""Snort's rules as docs/ids.md describes them, done the slow and obvious way. It shares nothing with the C.

It takes segments in order, remembers whole streams, tries every rule, and backtracks over every occurrence.
"""

import ipaddress
import operator
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import unquote_to_bytes

VARIABLES = {
    "HOME_NET": "10.0.0.0/8",
    "EXTERNAL_NET": "!$HOME_NET",
    "HTTP_SERVERS": "$HOME_NET",
    "SMTP_SERVERS": "10.255.0.0/16",
    "HTTP_PORTS": "[80,8080]",
}
PCRE_BUFFERS = {"U": "http_uri", "H": "http_header", "P": "http_client_body", "C": "http_cookie", "M": "http_method"}
COMPARISONS = {"<": operator.lt, ">": operator.gt, "=": operator.eq, "&": operator.and_, "^": operator.xor}
BODIES = {"http_client_body", "file_data"}
IGNORED = {"msg", "reference", "classtype", "rev", "metadata"}


@cache
def expand(text):
    """The included and the excluded terms of a set of addresses or ports."""
    if text.startswith("!"):
        return (), (text[1:],)
    if text.startswith("$"):
        return expand(VARIABLES[text[1:]])
    if not text.startswith("["):
        return (text,), ()
    parts = [expand(part) for part in text[1:-1].split(",")]
    return sum((part[0] for part in parts), ()), sum((part[1] for part in parts), ())


@cache
def contains(text, value):
    included, excluded = expand(text)
    if included != (text,):
        inside = not included or any(contains(term, value) for term in included)
        return inside and not any(contains(term, value) for term in excluded)
    if text == "any":
        return True
    if isinstance(value, str):
        return ipaddress.ip_address(value) in ipaddress.ip_network(text)
    low, colon, high = text.partition(":")
    return int(low or 0) <= value <= int(high or 65535) if colon else value == int(low)


def holds(test, value):
    return COMPARISONS[test[0]](value, int(test[1:])) if test[0] in "<>" else value == int(test)


def decode(text):
    parts = text.split("|")
    return b"".join(bytes.fromhex(p) if i % 2 else re.sub(r"\\(.)", r"\1", p).encode() for i, p in enumerate(parts))


class Rule:
    def __init__(self, line):
        header, options = line.split("(", 1)
        _, self.protocol, self.src, self.sport, _, self.dst, self.dport = header.split()
        self.checks, self.flowbits, self.options = [], [], {}
        self.sticky = "raw"
        for option in re.findall(r"((?:\\.|[^;\\])*);", options):
            name, _, value = (part.strip() for part in option.partition(":"))
            self.add(name, value)
        self.sid = int(self.options["sid"])
        self.flow = self.options.get("flow", "").replace("from_server", "to_client").replace("from_client", "to_server")
        self.buffers = {check["buffer"] for check in self.checks}
        self.http = bool(self.buffers - {"raw"})
        self.packet_only = not self.checks or "no_stream" in self.flow or bool({"dsize", "flags"} & set(self.options))

    def add(self, name, value):
        check = {"kind": name, "buffer": self.sticky, "negated": value.startswith("!")}
        words = [word.strip() for word in value.split(",")]
        if name == "content":
            self.content = check | {"bytes": decode(value.lstrip("! ")[1:-1])}
            self.checks.append(self.content)
        elif name in ("offset", "depth", "distance", "within", "nocase", "fast_pattern"):
            self.content[name] = value
        elif name.startswith("http_"):
            self.content["buffer"] = name
        elif name == "file_data":
            self.sticky = name
        elif name == "pcre":
            source, flags = value.lstrip("! ")[2:-1].rsplit("/", 1)
            options = sum(getattr(re, flag.upper()) for flag in flags if flag in "ism")
            buffer = next((PCRE_BUFFERS[flag] for flag in flags if flag in PCRE_BUFFERS), self.sticky)
            regex = re.compile(source.encode(), options)
            self.checks.append(check | {"regex": regex, "buffer": buffer, "words": ["relative"] * ("R" in flags)})
        elif name in ("byte_test", "byte_jump", "byte_extract", "isdataat"):
            self.checks.append(check | {"words": words})
        elif name == "urilen":
            self.checks.append(check | {"buffer": "http_raw_uri", "words": words})
        elif name == "flowbits":
            self.flowbits.append(words)
        elif name not in IGNORED:
            self.options[name] = value

    def matches(self, buffers):
        return self.buffers <= buffers.keys() and self.solve(0, buffers, {})

    def solve(self, index, buffers, known):
        if index == len(self.checks):
            return True
        check = self.checks[index]
        outcomes = STEPS[check["kind"]](check, buffers[check["buffer"]], known.get(check["buffer"], 0), known)
        if check["negated"]:
            outcomes = [] if list(outcomes) else [{}]
        return any(self.solve(index + 1, buffers, known | outcome) for outcome in outcomes)


def number(text, known):
    text = text.lstrip("!")
    return known[text] if text in known else int(text, 0)


def content(check, data, cursor, known):
    word, only = check["bytes"], check.get("fast_pattern") == "only"
    if only or "nocase" in check:
        word, data = word.lower(), data.lower()
    if word not in data:
        return
    relative = "distance" in check or "within" in check
    start = (cursor if relative else 0) + number(check.get("distance") or check.get("offset") or "0", known)
    size = check.get("within") or check.get("depth")
    end = min(len(data), start + number(size, known)) if size else len(data)
    for at in range(max(start, 0), end - len(word) + 1):
        if data.startswith(word, at):
            yield {} if only else {check["buffer"]: at + len(word)}


def base(check, cursor):
    return cursor if "relative" in check["words"] else 0


def pcre(check, data, cursor, known):
    start, at = base(check, cursor), 0
    while start + at <= len(data) and (found := check["regex"].search(data[start:], at)):
        yield {check["buffer"]: start + found.end()}
        at = found.start() + 1


def read(check, data, at):
    width = int(check["words"][0])
    if at >= 0 and at + width <= len(data):
        yield int.from_bytes(data[at : at + width], "little" if "little" in check["words"] else "big"), at + width


def byte_test(check, data, cursor, known):
    _, sign, wanted, offset, *_ = check["words"]
    for value, _ in read(check, data, base(check, cursor) + number(offset, known)):
        if bool(COMPARISONS[sign[-1]](value, number(wanted, known))) != sign.startswith("!"):
            yield {}


def byte_jump(check, data, cursor, known):
    for value, end in read(check, data, base(check, cursor) + number(check["words"][1], known)):
        if end + value <= len(data):
            yield {check["buffer"]: end + value}


def byte_extract(check, data, cursor, known):
    for value, end in read(check, data, base(check, cursor) + number(check["words"][1], known)):
        yield {check["buffer"]: end, check["words"][2]: value}


def isdataat(check, data, cursor, known):
    return [{}] * (base(check, cursor) + number(check["words"][0], known) < len(data))


def urilen(check, data, cursor, known):
    return [{}] * holds(check["words"][0], len(data))


STEPS = {step.__name__: step for step in (content, pcre, byte_test, byte_jump, byte_extract, isdataat, urilen)}


def normalize(target):
    path, mark, query = target.partition(b"?")
    path = unquote_to_bytes(path)
    path = re.sub(rb"[/\\]+", b"/", path) if path.startswith(b"/") else path
    return path + mark + unquote_to_bytes(query.replace(b"+", b" "))


def messages(stream):
    """The buffers of each message, first with its head alone and then with as much body as there is."""
    start_line = rb"(?:HTTP/1\.. (\d\d\d) ?(.*)|([A-Za-z]{3,}) (.+) HTTP/1\..)\r\n"
    while found := re.match(start_line + rb"((?:.*\n)*?\r?\n)", stream):
        code, _, method, target, fields = found.groups()
        cookie = re.compile(rb"(?im)^(%s: *)([^\r\n]*)" % (b"set-cookie" if code else b"cookie"))
        header = re.sub(rb"\r?\n", b"\r\n", cookie.sub(rb"\1", fields))
        head = {"raw": found[0], "http_header": b"\r\n" + header if code else header}
        if cookie.search(fields):
            head["http_cookie"] = b"; ".join(value for _, value in cookie.findall(fields))
        if code:
            head["http_stat_code"] = code
        else:
            head |= {"http_method": method, "http_raw_uri": target, "http_uri": normalize(target)}
        length = re.search(rb"(?im)^content-length: *(\d+)", fields)
        end = found.end() + (int(length[1]) if length else len(stream) if code else 0)
        body = stream[found.end() : end]
        yield [head] + [head | {"raw": stream[:end], "file_data" if code else "http_client_body": body}] * bool(body)
        stream = stream[end:]


@dataclass
class Direction:
    rules: list
    stream: bytes = b""
    alerted_until: dict = field(default_factory=dict)
    tried: set = field(default_factory=set)
    fired: set = field(default_factory=set)


class PlainMatcher:
    """For runs shorter than any threshold's period, and streams shorter than the window."""

    def __init__(self, rules):
        changes = lambda rule: any(words[0] == "set" for words in rule.flowbits)  # noqa: E731
        tests = lambda rule: any(words[0].startswith("is") for words in rule.flowbits)  # noqa: E731
        self.rules = sorted(rules, key=lambda rule: 1 + tests(rule) if changes(rule) else 3)
        self.directions, self.bits, self.counts = {}, defaultdict(set), Counter()

    def applicable(self, packet):
        return [
            rule
            for rule in self.rules
            if rule.protocol in (packet.protocol, "ip")
            and ("to_client" if packet.to_server else "to_server") not in rule.flow
            and contains(rule.dport, packet.dport)
            and contains(rule.sport, packet.sport)
            and contains(rule.src, packet.src)
            and contains(rule.dst, packet.dst)
            and rule.options.get("ip_proto", packet.protocol) == packet.protocol
        ]

    def feed(self, packet):
        """Returns the sids that alert."""
        key = (packet.src, packet.sport, packet.dst, packet.dport)
        side = self.directions.get(key) or self.directions.setdefault(key, Direction(self.applicable(packet)))
        side.stream += packet.payload if packet.protocol == "tcp" else b""
        fresh = []
        for index, views in enumerate(messages(side.stream)):
            fresh += [(index, view) for view in views if (index, len(view["raw"])) not in side.tried]
            side.tried |= {(index, len(view["raw"])) for view in views}
        alerts = []
        for rule in side.rules:
            if not rule.http:
                times = int(self.raw_match(rule, side, packet))
            else:
                matched = {(index, rule.sid) for index, view in fresh if rule.matches(view)} - side.fired
                side.fired |= matched
                times = len(matched)
            alerts += [rule.sid for _ in range(times) if self.act(rule, packet)]
        return alerts

    def raw_match(self, rule, side, packet):
        options = rule.options
        if options.get("flags", packet.flags) != packet.flags or ("established" in rule.flow and "S" in packet.flags):
            return False
        if "dsize" in options and not holds(options["dsize"], len(packet.payload)):
            return False
        found = rule.matches({"raw": packet.payload} if packet.payload else {})
        if rule.packet_only or packet.protocol != "tcp" or not packet.payload:
            return found
        # What has raised an alert is blanked out, so that offsets still count from the start.
        done = side.alerted_until.get(rule.sid, 0)
        found = (found and "only_stream" not in rule.flow) or rule.matches({"raw": b"\xfe" * done + side.stream[done:]})
        if found:
            side.alerted_until[rule.sid] = len(side.stream)
        return found

    def act(self, rule, packet):
        bits = self.bits[frozenset([(packet.src, packet.sport), (packet.dst, packet.dport)])]
        if any((words[1] in bits) != (words[0] == "isset") for words in rule.flowbits if words[0].startswith("is")):
            return False
        bits |= {words[1] for words in rule.flowbits if words[0] == "set"}
        if ["noalert"] in rule.flowbits:
            return False
        rate = rule.options.get("threshold") or rule.options.get("detection_filter")
        if not rate:
            return True
        settings = dict(part.split() for part in rate.split(","))
        key = (rule.sid, packet.src if settings["track"] == "by_src" else packet.dst)
        self.counts[key] += 1
        seen, count = self.counts[key], int(settings["count"])
        verdicts = {"limit": seen <= count, "threshold": seen % count == 0, "both": seen == count, None: seen > count}
        return verdicts[settings.get("type")]
