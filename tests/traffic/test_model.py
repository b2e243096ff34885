import pytest
from pydantic import ValidationError

from weir import generators
from weir.agent import Port
from weir.model.errors import BadInput
from weir.model.traffic import Traffic


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ({}, (64,)),
        ({"ip": 6, "protocol": "TCP"}, (84,)),
        ({"size": "128"}, (128,)),
        ({"size": "64, 1518"}, (64, 1518)),
        ({"size": [64, 64, 256]}, (64, 64, 256)),
        ({"size": "aaFg"}, (64, 64, 1280, 1518)),
    ],
)
def test_sizes_as_people_write_them(settings, sizes):
    assert Traffic(**settings).sizes == sizes


def test_imix_is_seven_four_one():
    assert sorted(Traffic(size="IMIX").sizes) == [64] * 7 + [570] * 4 + [1518]


def test_a_stored_scenario_reads_back_the_same():
    traffic = Traffic(size=[80, 90], flows="1.5M", src="2001:db8::/32", dst_port=53, churn="1%")
    assert traffic.flows == 1_500_000
    assert Traffic.model_validate_json(traffic.model_dump_json()) == traffic


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 60}, "from 64 to 9216"),
        ({"size": 64, "ip": 6}, "need 72 bytes"),
        ({"flows": "11M"}, "10000000"),
        ({"src": "10.0.0.9-10.0.0.1"}, "lower address"),
        ({"src": "10.0.0.1", "dst": "::1"}, "both be IPv4"),
        ({"dst_port": "80-70000"}, "range such as"),
        ({"src": "10.0.0.1", "dst": "10.0.0.2", "src_port": "1-10", "dst_port": 80}, "allow only 10"),
        ({"capture": __file__, "flows": 5}, "flows has no effect together with capture"),
        ({"pacing": "capture"}, "needs a capture"),
    ],
)
def test_bad_traffic_is_refused_with_its_cause(settings, message):
    with pytest.raises(ValidationError, match=message):
        Traffic(**settings)


def test_a_generator_refuses_what_it_cannot_do():
    class Plain(generators.Generator):
        settings = frozenset({"size"})

    assert Plain.refusals(Traffic(size=128)) == []
    assert Plain.refusals(Traffic(churn=0.1)) == ["it cannot honour traffic.churn"]
    builtin = generators.find("builtin")
    assert builtin.refusals(Traffic(track=False), latency=True) == ["latency needs traffic.track"]
    assert builtin.refusals(Traffic(bidirectional=True), [Port("memif")]) == ["bidirectional traffic needs two ports"]


def test_a_misspelt_generator_gets_the_nearest_name():
    with pytest.raises(BadInput, match="did you mean 'builtin'"):
        generators.find("built-in")
