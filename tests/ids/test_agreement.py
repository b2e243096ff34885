"""The IDS against the plain matcher."""

import random
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from ids import witnesses
from ids.plain_matcher import VARIABLES, PlainMatcher, Rule
from ids.wire import Connection, Packet, inspect

OPTIONS = ", ".join(f'VAR {name} "{value}"' for name, value in VARIABLES.items())
OWN_RULES = Path(__file__).parents[2] / "scenarios/rules/benchmark.rules"


def rule_lines(*paths):
    lines = [line for path in paths for line in path.read_text().splitlines()]
    return [line for line in lines if line.startswith("alert") and "ssl_version" not in line]


@pytest.fixture(params=["public", "own"])
def lines(request):
    if request.param == "own":
        return rule_lines(OWN_RULES)
    return rule_lines(*sorted(request.getfixturevalue("test_data").glob("ids/*.rules")))


def stateless(lines):
    return [re.sub(r"\b(threshold|detection_filter|flowbits):[^;]*;", "", line) for line in lines]


def exchange(template, *turns):
    """Each turn is a direction and its pieces."""
    if template.protocol != "tcp":
        return [replace(template, payload=b"".join(pieces)) for _, pieces in turns]
    connection = Connection(template)
    packets = connection.open()
    for to_server, pieces in turns:
        packets += connection.send(*filter(None, pieces), to_server=to_server)
    return packets


def compare(tmp_path, lines, packets, arrival=None):
    """Returns the sids that alerted."""
    matcher = PlainMatcher([Rule(line) for line in lines])
    expected = Counter((sid, p.src, p.sport, p.dst) for p in packets for sid in matcher.feed(p))
    _, alerts = inspect(tmp_path, lines, arrival or packets, OPTIONS)
    found = Counter((a["sid"], a["src"], a["src_port"], a["dst"]) for a in alerts)
    assert (found - expected, expected - found) == ({}, {})
    return {alert["sid"] for alert in alerts}


def damage(data, rule, rng):
    """Changes the case of one byte of one content, or drops or doubles it."""
    words = [check["bytes"] for check in rule.checks if check.get("bytes", b"\xfe") in data]
    words = [word for word in words if not rule.http or len(word) > 8]
    if not words:
        return data
    word = rng.choice(words)
    at = data.index(word) + rng.randrange(len(word))
    byte = data[at : at + 1]
    if rule.http:  # keep the framing
        return data[:at] + (rng.choice([byte.swapcase(), b"_"]) if byte.isalpha() else byte) + data[at + 1 :]
    return data[:at] + rng.choice([byte.swapcase(), b"", byte * 2]) + data[at + 1 :]


def test_every_rule_and_its_near_misses(tmp_path, lines):
    lines, rng, packets = stateless(lines), random.Random(1), []
    for index, rule in enumerate(map(Rule, lines)):
        data = witnesses.payload(rule)
        for variant, payload in enumerate([data, damage(data, rule, rng)]):
            template = witnesses.template(rule, 2 * index + variant)
            packets += exchange(template, (template.to_server, [payload]))
    assert len(compare(tmp_path, lines, packets)) >= 0.9 * len(lines)


def test_split_and_reordered_segments(tmp_path, lines):
    lines, rng, packets, arrival = stateless(lines), random.Random(2), [], []
    for index, rule in enumerate(map(Rule, lines)):
        data, template = witnesses.payload(rule), witnesses.template(rule, index)
        edges = [0, *sorted(rng.randrange(len(data) + 1) for _ in range(3)), len(data)]
        flow = exchange(template, (template.to_server, [data[edges[i] : edges[i + 1]] for i in range(4)]))
        packets += flow
        arrival += flow[:3] + rng.sample(flow[3:], len(flow[3:]))
    assert len(compare(tmp_path, lines, packets, arrival)) >= 0.88 * len(lines)


def test_flowbits_and_thresholds(tmp_path, lines):
    rules, packets = [Rule(line) for line in lines], []
    setters = {words[1]: rule for rule in rules for words in rule.flowbits if words[0] == "set"}
    stateful = [rule for rule, plain in zip(rules, stateless(lines), strict=True) if plain not in lines]
    for index, rule in enumerate(stateful):
        template = witnesses.template(rule, index)
        rate = re.search(r"count (\d+)", rule.options.get("threshold") or rule.options.get("detection_filter", ""))
        for repeat in range(int(rate[1]) + 1 if rate else 2):
            first = [setters[words[1]] for words in rule.flowbits if repeat and words[-1] in setters]
            turns = [("to_client" not in each.flow, [witnesses.payload(each)]) for each in first]
            end = "sport" if template.sport == 40000 else "dport" if template.dport == 40001 else None
            moved = replace(template, **{end: 41000 + repeat}) if end else template
            if end or template.protocol != "tcp" or not repeat:
                packets += exchange(moved, *turns, (template.to_server, [witnesses.payload(rule)]))
    alerted = compare(tmp_path, lines, packets)
    assert len(alerted & {rule.sid for rule in stateful}) >= 0.7 * len(stateful)


def random_rule(sid, rng):
    options, extracted = [], False
    for _ in range(rng.randint(2, 5)):
        word, near, negation = "".join(rng.choices("abA", k=rng.randint(1, 2))), rng.randint(-2, 3), rng.choice("    !")
        far = "n" if extracted and rng.random() < 0.5 else near + 4
        places = ["", "distance:0;", f"distance:{near};", f"within:{far};", f"distance:{near}; within:{far};"]
        places += [f"offset:{near + 2};", f"offset:{near + 2}; depth:{far};", "nocase;"]
        others = [
            f'pcre:{negation}"/{rng.choice(["^", ""])}{word}+{rng.choice(["", "b?", "$"])}/{rng.choice(["R", "i"])}";',
            f"byte_test:1,{negation.strip()}{rng.choice('<>=&')},{rng.choice([2, 97])},{near},relative;",
            f"byte_jump:1,{near},relative;",
            f"isdataat:{negation.strip()}{far},relative;",
            f"byte_extract:1,{near},n,relative;",
        ]
        options.append(rng.choice([f'content:{negation}"{word}"; {place}' for place in places] + others))
        extracted |= "extract" in options[-1]
    return f"alert udp any any -> any any ({' '.join(options)} sid:{sid};)"


def test_backtracking_on_random_rules(tmp_path):
    rng = random.Random(3)
    lines = [random_rule(sid, rng) for sid in range(1, 601)]
    packets = [Packet(bytes(rng.choices(b"aabbA\1\2", k=rng.randint(1, 16))), "udp", sport=n) for n in range(1, 81)]
    assert 300 < len(compare(tmp_path, lines, packets)) < 600
