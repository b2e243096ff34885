"""Described profiles and random problems, for the allocator's tests and its benchmark."""

import random
from pathlib import Path

from weir.fingerprint.allocation.problem import Chain, Host, Problem
from weir.fingerprint.allocation.profiles import Curve, Point, Profile, Profiles
from weir.fingerprint.allocation.steadiness import Disturbance

NANOSECONDS = {"forward": 10, "firewall": 40, "nat": 30, "balancer": 25, "monitor": 20, "ids": 110}


def described_profiles():
    """A burst of 128 is a tenth cheaper than one of 32, and takes twice as long."""
    functions = {}
    for name, cost in NANOSECONDS.items():
        little, more = (Curve({32: {64: cost * share * 1e-9}}) for share in (0.05, 0.1))
        profile = functions[name] = Profile(shared={2: little, 4: more}, neighbour=little, timed_size=64)
        profile.memory_bytes = 90e6 + cost * 1e6
        for burst, dearer, slower in ((32, 1, 1), (128, 0.9, 2)):
            profile.cost[burst] = {64: cost * dearer * 1e-9, 1518: 2 * cost * dearer * 1e-9}
            curve = ((0.5, 0, 5e-6), (0.75, 1e-5, 10e-6), (0.9, 1e-3, 40e-6))
            profile.points[burst] = [Point(load, loss, p99 * slower) for load, loss, p99 in curve]
    return Profiles(functions, machine={0.75: Disturbance(0, 50), 0.9: Disturbance(0, 200)})


def random_problem(
    seed, chains, hosts, cores=(1, 4), links=(None, 5e9, 10e9), rates=(0.5e6, 6e6), restricted=0.15, memory=(15e7, 4e8)
):
    draw = random.Random(seed)
    offered = {
        f"h{number}": Host(cores=draw.randint(*cores), link=draw.choice(links), speed=draw.choice([1, 1, 1.25]))
        for number in range(hosts)
    }
    wanted = {
        f"c{number}": Chain(
            functions=draw.sample(list(NANOSECONDS)[1:], draw.randint(1, 3)),
            rate=draw.uniform(*rates),
            loss=draw.choice([1e-4, 1e-2, 1e-2]),
            p99=draw.choice([None, 60e-6, 300e-6]),
            hosts=draw.sample(list(offered), (hosts + 1) // 2) if draw.random() < restricted else [],
            share=draw.random() > 0.1,
        )
        for number in range(chains)
    }
    for name in draw.sample(list(offered), hosts // 2):
        size = offered[name].cores * draw.uniform(*memory)
        offered[name] = offered[name].model_copy(update={"memory": size})
    return Problem(profiles=Path(), hosts=offered, chains=wanted)
