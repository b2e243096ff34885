"""Loading rules, and what each option means."""

import gzip

import pytest
from dp import run
from ids.wire import Connection, Packet, inspect

ANY = "alert udp any any -> any any"
GOOD = f'{ANY} (msg:"a\\; b"; content:"needle"; sid:1;)'


def load(tmp_path, text, options=""):
    (tmp_path / "a.rules").write_bytes(text if isinstance(text, bytes) else text.encode())
    return run(f"Idle -> x :: IDS(a.rules, {options}) -> Discard", "-q", cwd=tmp_path, check=False)


def test_public_rules_are_active_or_named(test_data):
    report = run(f"Idle -> IDS({test_data}/ids) -> Discard", "-q").stderr.splitlines()
    active, total = (int(word) for word in report[0].split() if word.isdigit())
    assert total == 590
    assert active >= 0.9 * total
    assert len([line for line in report if " is inactive: " in line]) == total - active


def test_each_inactive_rule_has_its_place_and_reason(tmp_path):
    cases = [
        (f'{ANY} (contnet:"x"; flowbits:set,lost; sid:2;)', "did you mean 'content'"),
        (f"{ANY} (flowbits:isnotset,lost; flowbits:set,next; sid:3;)", "only inactive rules set the flowbit 'lost'"),
        (f"{ANY} (flowbits:isset,next; sid:4;)", "only inactive rules set the flowbit 'next'"),
        (f"{ANY} (flowbits:isset,never; sid:5;)", "no rule sets the flowbit 'never'"),
        (f'{ANY} (content:"|0g|"; sid:6;)', "hex digits"),
        (f'{ANY} (content:"abc"; depth:2; sid:7;)', "depth: expected a number from 3"),
        (f'{ANY} (content:"a"; offset:1; within:2; sid:8;)', "do not go with"),
        (f'{ANY} (pcre:"/(/"; sid:9;)', "missing closing parenthesis"),
        (f"{ANY} (byte_test:1,=,size,0; sid:10;)", "no earlier byte_extract"),
        (f"{ANY} (byte_jump:2,0,dce; sid:11;)", "'dce' is not supported"),
        (f"{ANY} (threshold:type limit, count 1; sid:12;)", "expected type, track, count and seconds"),
        (f'{ANY} (content:"a"; http_uri; sid:13;)', "need TCP"),
        (f'{ANY} (content:"a" nocase; sid:14;)', "double quotes"),
        (f'{ANY} (content:"a";)', "no sid"),
        (f'{ANY} (content:"a"; sid:1;)', "a.rules:2 has the same sid"),
        (f'{ANY} (content:"a"; sid:15;', "parentheses"),
        ("alert udp $HOME_NETT any -> any any (sid:16;)", "did you mean 'HOME_NET'"),
        ("alert udp !$HOME_NET any -> any any (sid:17;)", "leaves no address"),
        ("alert udp $LOOP any -> any any (sid:18;)", "name itself"),
        ("alert udp any 70000 -> any any (sid:19;)", "70000"),
        ("alert udp any any <- any any (sid:20;)", "'<-' is not supported"),
        ("reject udp any any -> any any (sid:21;)", "sends no reset"),
    ]
    text = "\n".join(["var LOOP [$LOOP]", GOOD, *(rule for rule, _ in cases)])
    result = load(tmp_path, text)
    first, *lines = result.stderr.splitlines()
    assert result.returncode == 0
    assert f"2 of {len(cases) + 1} rules are active" in first
    for number, (line, (_, reason)) in enumerate(zip(lines, cases, strict=True), 3):
        assert f"a.rules:{number}: " in line
        assert reason in line
    assert load(tmp_path, text, "STRICT true").returncode == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "there are no rules"),
        ("what is this\n", "0 of 1 rules"),
        ("include a.rules\n", "include itself"),
        ("include absent.rules\n", "a.rules:1"),
        (GOOD.encode("utf-16"), "UTF-16"),
    ],
)
def test_unusable_files_are_errors(tmp_path, text, message):
    result = load(tmp_path, text)
    assert result.returncode == 1
    assert message in result.stderr


def test_a_compressed_file_whose_last_line_is_continued(tmp_path):
    result = load(tmp_path, gzip.compress(f"{GOOD}\n{ANY} \\\n# between\n (sid:2;) \\".encode()))
    assert "2 of 2 rules are active" in result.stderr


def test_files_as_people_save_them(tmp_path):
    (tmp_path / "more.rules").write_text("portvar P [ 1:10, !5 ]\nvar Q 9\n" + GOOD)
    text = "\ufeff# title \\\r\n\r\ninclude more.rules\r\n"
    text += '\tALERT UDP any $Q -> any $P ( \\\r\n Content: "needle" ; sid:2) \r\n'
    packets = [Packet(b"needle", "udp", sport=7, dport=port) for port in (4, 5, 11)]
    _, alerts = inspect(tmp_path, text, packets, "VAR Q 7")
    assert [(alert["sid"], alert["dst_port"]) for alert in alerts] == [(1, 4), (2, 4), (1, 5), (1, 11)]
    assert alerts[0]["msg"] == "a; b"


def check_options(tmp_path, cases, protocol):
    """Each case has options, a payload that matches and one that does not."""
    rules = [f"alert {protocol} any any -> any {sid} ({case[0]} sid:{sid};)" for sid, case in enumerate(cases, 1)]
    packets = [
        Packet(payload, protocol, sport=sport, dport=sid)
        for sid, case in enumerate(cases, 1)
        for sport, payload in enumerate(case[1:], 1000)
    ]
    _, alerts = inspect(tmp_path, rules, packets, "STRICT true")
    assert [(cases[a["sid"] - 1][0], a["src_port"]) for a in alerts] == [(case[0], 1000) for case in cases]


def test_payload_options(tmp_path):
    cases = [
        ('content:"a\\"|3b 00|";', b'a";\0', b'a";'),
        ('content:"ab"; offset:1; depth:3;', b"..ab", b"...ab"),
        ('content:"a"; content:"b"; distance:1; within:1;', b"a..a.b", b"a..ab"),
        ('content:"a"; content:!"b"; within:2;', b"ab a..b", b"a.b"),
        ('content:"Word"; fast_pattern:only;', b"wORD", b"wor"),
        (f'content:"{"x" * 40}y"; fast_pattern:2,5;', b"x" * 40 + b"y", b"x" * 41),
        ('pcre:"/^b+$/";', b"bb", b"abb"),
        ('content:"a"; pcre:"/b/RA";', b"a.ab", b"a.b"),
        ('pcre:"m#a/b#i";', b"A/B", b"ab"),
        ("byte_test:3,>=,0x1f,1,string,hex;", b".01F", b".01e"),
        ("byte_test:2,=,258,0,little;", b"\2\1", b"\1\2"),
        ("byte_test:1,=,3,0,bitmask 0x30;", b"\x7f", b"\x1f"),
        ("byte_test:4,!=,0,0;", b"abcd", b"abc"),
        ('byte_jump:1,0,multiplier 3,align,post_offset -1; content:"x"; within:1;', b"\1...x", b"\1....x"),
        ('byte_jump:2,1,string,dec,from_beginning; content:"x"; within:1;', b".05..x", b".04..x"),
        ('byte_jump:0,0,from_end,post_offset -1; content:"x"; within:1;', b"..x", b".x."),
        ("byte_extract:1,0,n; byte_test:1,=,n,1;", b"zz", b"zy"),
        ('content:"a"; isdataat:!1,relative;', b"ab", b"abc"),
        ("dsize:2<>3;", b"abc", b"abcd"),
        ("dsize:0; ttl:<=64; ip_proto:udp;", b"", b"a"),
    ]
    check_options(tmp_path, cases, "udp")


def test_http_buffers(tmp_path):
    def get(target=b"/", fields=b""):
        return b"GET " + target + b" HTTP/1.1\r\n" + fields + b"\r\n"

    cases = [
        ('pcre:"/^\\/a\\/c\\?x y$/U";', get(b"/a/b/..//./%63?x+%u0079"), get(b"/a/b/c?x+y")),
        ('uricontent:"http://h/etc";', get(b"http://h/../a\\..\\etc"), get(b"http://h/a/etc")),
        ('content:"%41"; http_raw_uri;', get(b"/%41"), get(b"/A")),
        ('content:"/a b"; http_uri;', get(b"/a b"), get(fields=b"X: /a b\r\n")),
        ('content:"/old"; http_uri;', b"GET /old\r\n", b"GET /old"),
        ('content:"X: a b|0d 0a|"; http_header;', get(fields=b"X: a\n\tb\n"), get(b"/X: a b")),
        ('content:"id"; http_header;', get(fields=b"X: id\r\n"), get(fields=b"Cookie: id\r\n")),
        ('content:"id"; http_raw_header;', get(fields=b"Cookie: id\r\n"), get(b"/id")),
        ('content:"a; b"; http_cookie;'.replace("a;", "a\\;"), get(fields=b"Cookie: a\r\ncookie: b\r\n"), get()),
        ('content:!"x"; http_cookie;', get(fields=b"Cookie: a\r\n"), get()),
        ("urilen:2<>3,norm;", get(b"/%41%41"), get(b"/AAA")),
        (
            'content:"404"; http_stat_code; pcre:"/^Gone$/Y";',
            b"HTTP/1.1 404 Gone\r\n\r\n",
            b"HTTP/1.1 200 Gone\r\n\r\n",
        ),
        ('file_data; content:"b"; pkt_data; content:"OK";', b"HTTP/1.0 200 OK\n\nb", b"HTTP/1.0 200 OK\nb: c\n\na"),
    ]
    check_options(tmp_path, cases, "tcp")


def test_headers(tmp_path):
    rules = [
        "alert ip [2001:db8::/32,!2001:db8::2] any -> any any (sid:1;)",
        "alert udp 10.0.0.1 any <> any 53 (sid:2;)",
        "alert icmp any any -> any any (itype:8; icode:0; icmp_id:7; icmp_seq:>1; sid:3;)",
        "alert tcp any any -> any any (flags:S+; flow:to_client,not_established; sid:4;)",
        "alert tcp any any -> any any (flags:S,A; window:65535; sid:5;)",
        "alert udp any any -> any any (flow:established,to_server; sid:6;)",
        "alert ip any any -> any any (sameip; sid:7;)",
    ]
    query = Packet(b"", "udp", dport=53)
    packets = [Packet(b"", "udp", src=f"2001:db8::{host}", dst="::1") for host in (1, 2)]
    packets += [query, query.reversed(), query, Packet(b"\x08\0\0\0\0\7\0\2", "icmp")]
    packets += [*Connection().open(), Packet(b"", "99", dst="10.0.0.1")]
    _, alerts = inspect(tmp_path, rules, packets)
    assert [alert["sid"] for alert in alerts] == [1, 2, 2, 2, 6, 3, 5, 4, 5, 7]
    assert alerts[0]["src"] == "2001:db8::1"


def test_flowbits_and_pass_rules(tmp_path):
    rules = [
        f'{ANY} (content:"?"; flowbits:isset,a&b; sid:1;)',
        f'{ANY} (content:"?"; flowbits:isset,a|b; sid:2;)',
        f'{ANY} (content:"a"; flowbits:set,a; flowbits:noalert; sid:3;)',
        f'{ANY} (content:"b"; flowbits:toggle,b; flowbits:noalert; sid:4;)',
        f'{ANY} (content:"u"; flowbits:unset,a; flowbits:noalert; sid:5;)',
        'pass udp any any -> any any (content:"fine"; sid:6;)',
    ]
    packets = [Packet(text, "udp") for text in (b"?", b"?a", b"?b", b"?fine", b"?b", b"?u")]
    _, alerts = inspect(tmp_path, rules, packets)
    assert [alert["sid"] for alert in alerts] == [2, 1, 2, 2]


def test_a_threshold_starts_again_after_its_period():
    rule = f"{ANY} (threshold:type limit, track by_src, count 2, seconds 10; sid:1;)"
    frame = bytes(Packet(b"", "udp")).hex()
    config = f"""TimedSource(1, "\\<{frame}>", LIMIT 25, STOP true) -> MarkIPHeader(14)
        -> x :: IDS(RULE '{rule}') -> Discard"""
    assert run(config, "--simtime", "-h", "x.alerts").stdout.strip() == "6"


def test_a_search_that_gives_up_counts_as_a_match(tmp_path):
    rule = f'{ANY} (pcre:"/^(a|aa)+$/"; sid:1;)'
    result, alerts = inspect(tmp_path, rule, [Packet(b"a" * 60 + b"!", "udp")], read=["undecided"])
    assert (len(alerts), result.handlers["x.undecided"]) == (1, "1")
