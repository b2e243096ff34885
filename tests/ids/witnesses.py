"""Makes traffic that a given rule ought to match. Whether it does is for the plain matcher to say."""

from re import _parser
from urllib.parse import quote_from_bytes

from ids.plain_matcher import contains, number
from ids.wire import Packet

PORTS = [80, 53, 443, 25, 21, 8081, 5555]


def sample(tree):
    """The text that takes the first branch and the fewest repeats of a parsed regular expression."""
    text = b""
    for code, value in tree:
        if code.name in ("LITERAL", "ANY", "NOT_LITERAL"):
            text += bytes([value]) if code.name == "LITERAL" else b"q"
        elif code.name == "IN":
            text += b"~" if value[0][0].name == "NEGATE" else sample(value[:1])
        elif code.name == "RANGE":
            text += bytes(value[:1])
        elif code.name == "CATEGORY":
            text += b" " if "SPACE" in value.name else b"1"
        elif code.name.endswith("REPEAT"):
            text += sample(value[2]) * value[0]
        elif code.name in ("SUBPATTERN", "BRANCH"):
            text += sample(value[3] if code.name == "SUBPATTERN" else value[1][0])
    return text


def lay_out(checks, separator):
    data, cursor = bytearray(), 0
    for check in (check for check in checks if not check["negated"]):
        words = check.get("words", [])
        start = cursor if "relative" in words else 0
        if check["kind"] == "content":
            word = check["bytes"]
            if {"distance", "within"} & check.keys():
                start = cursor + int(check.get("distance", 0))
            elif {"offset", "depth"} & check.keys():
                start = int(check.get("offset", 0))
            else:
                start = data.find(word) if word in data else None
        elif check["kind"] == "pcre":
            if not words and check["regex"].search(data):
                continue
            word, start = sample(_parser.parse(check["regex"].pattern)), start if words else None
        elif check["kind"] == "byte_jump":
            jump = 64 if words[0] == "4" else 0
            word = jump.to_bytes(int(words[0]), "little") + b"." * jump
            start += int(words[1])
        elif check["kind"] == "byte_test" and not words[1].startswith("!"):
            value = number(words[2], {}) + {">": 1, "<": -1}.get(words[1], 0)
            word, start = value.to_bytes(int(words[0]), "big"), start + int(words[3])
        else:
            continue
        if start is None:
            data += separator * bool(data and not data.endswith(b"\n") and not word.startswith(b"\r"))
            start = len(data)
        data = data.ljust(start, b".")
        data[start : start + len(word)] = word
        cursor = cursor if check["kind"] == "byte_test" else start + len(word)
    return bytes(data)


def payload(rule):
    def part(buffer, separator=b""):
        return lay_out([check for check in rule.checks if check["buffer"] == buffer], separator)

    if not rule.http:
        size = rule.options.get("dsize", "")
        return part("raw").ljust(int(size) if size.isdigit() else 0, b".")
    response = "to_client" in rule.flow or "file_data" in rule.buffers
    fields = [part("http_header", b"\r\n"), part("raw", b"\r\n")]
    if cookie := part("http_cookie"):
        fields.append((b"Set-Cookie: " if response else b"Cookie: ") + cookie)
    if (body := part("file_data") + part("http_client_body")) or response:
        fields.append(b"Content-Length: %d" % len(body))
    target = quote_from_bytes(part("http_uri") or b"/", "/?=&:").encode()
    line = b"HTTP/1.1 200 OK" if response else b"%s %s HTTP/1.1" % (part("http_method") or b"GET", target)
    lines = [line, b"Via: test"] + [text.removeprefix(b"\r\n").removesuffix(b"\r\n") for text in fields if text]
    return b"\r\n".join(lines) + b"\r\n\r\n" + body


def template(rule, serial):
    """A packet that passes the rule's header, between addresses that no other serial has."""
    host = f"{serial // 250}.{serial % 250}"

    def pick(text, choices, convert):
        written = [word.split("/")[0] for word in text.strip("[]").replace(":", ",").split(",") if word[:1].isdigit()]
        return next(choice for choice in choices + [convert(word) for word in written] if contains(text, choice))

    return Packet(
        protocol=rule.options.get("ip_proto", rule.protocol),
        src=pick(rule.src, [f"10.1.{host}", f"10.255.{host}", f"172.16.{host}"], str),
        dst=pick(rule.dst, [f"172.17.{host}", f"10.2.{host}", f"10.255.{host}"], str),
        sport=pick(rule.sport, [40000, *PORTS], int) if rule.protocol != "ip" else 0,
        dport=pick(rule.dport, [40001, *PORTS], int) if rule.protocol != "ip" else 0,
        to_server="to_client" not in rule.flow and "file_data" not in rule.buffers,
    )
