"""Made-up profiles of runs and ranks, and ways to look at what is made of them."""

import io
import json
import math
import os
from collections import Counter
from unittest import mock

from opprof import Profile
from opprof.cli import main

MS = 1_000_000


def row(name, calls=10, total_ns=10 * MS, **fields):
    return {"name": name, "calls": calls, "total_ns": total_ns, **fields}


def made(*records, meta=None, **sections):
    document = {"format": "opprof", "version": 1, "meta": meta or {}, "records": records, **sections}
    return Profile.from_json(json.dumps(document))


def rank_of(rank, world_size, *records, **meta):
    return made(*records, meta={"host": "node", "rank": rank, "world_size": world_size, **meta})


def noisy_runs(random, times_ns, runs=5, own_noise=0.05, shared_noise=0.0):
    """`own_noise` is each op's, or one for each op. `shared_noise` slows a whole run."""
    noises = own_noise if isinstance(own_noise, list) else [own_noise] * len(times_ns)
    profiles = []
    for _ in range(runs):
        shared = random.gauss(0, shared_noise)
        factors = [math.exp(shared + random.gauss(0, noise)) for noise in noises]
        profiles.append(made(*(row(f"op{at}", 100, ns * factors[at]) for at, ns in enumerate(times_ns))))
    return profiles


def calls_by(profile, *keys):
    """By op name, or by that and some labels."""
    found = Counter()
    for record in profile.records:
        found[(record.name, *map(record.labels.get, keys)) if keys else record.name] += record.calls
    return found


def printed(thing, width=80, **options):
    stream = io.StringIO()
    with mock.patch.dict(os.environ, COLUMNS=str(width)):
        thing.report(file=stream, **options)
    return stream.getvalue()


def words(text):
    """Without the line breaks of wrapping."""
    return " ".join(text.split())


def command(capsys, *arguments):
    status = main(list(map(str, arguments)))
    return status, *capsys.readouterr()
