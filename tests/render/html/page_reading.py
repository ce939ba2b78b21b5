"""Reads a page's tables as a user sees them, and makes the profiles that several tests show."""

import json
import random
import runpy
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

import opprof
from made_limits import LIMITS
from opprof import profiler

_READ = """(place) => {
  const grid = document.querySelector(`${place} table.grid`);
  const textsOf = (row) => [...row.cells].map((cell) => cell.textContent);
  const [titles, ...rows] = [...(grid?.rows ?? [])].map(textsOf);
  return rows.map((cells) => Object.fromEntries(cells.map((cell, at) => [titles[at], cell])));
}"""


def table(page, place="#ops"):
    return page.evaluate(_READ, place)


def column(page, title, place="#ops"):
    return [row[title] for row in table(page, place)]


def tables_in(page, states, section="ops"):
    """The whole table in each state, as if its address had been entered. The other views are dropped."""
    addresses = [urlencode({"by": "", f"rows.{section}": 10_000, **state}) for state in states]
    script = f"""(addresses) => addresses.map((address) => {{
      state.values = new URLSearchParams(address);
      page.sections = page.sections.filter(({{ id }}) => id === "{section}");
      draw();
      return ({_READ})("#{section}");
    }})"""
    return page.evaluate(script, addresses)


def made(records, **sections):
    document = {"format": "opprof", "version": 1, "records": records, **sections}
    return opprof.Profile.from_json(json.dumps(document))


def record(name, calls, total_ns, **fields):
    return {"name": name, "calls": calls, "total_ns": total_ns, "device": "cpu", **fields}


THREE_OPS = [
    record("add", 5, 2_000_000, category="elementwise", scope=["step", "inner"], bytes_in=900, bytes_out=0),
    record("matmul", 1_200, 900_000, category="gemm", scope=["step"]),
    record("exp", 30, 100_000, category="elementwise", bytes_in=9_000_000, bytes_out=0),
]


@cache
def kmeans():
    """The example, on fewer points and held against the made-up machine."""
    program = runpy.run_path(str(Path(__file__).parents[3] / "examples/kmeans.py"))
    with profiler.profile(record_shape=True, stack_depth=2, record_memory=True, record_cache=True):
        program["main"](points=2000, iterations=3)
    document = json.loads(profiler.result().to_json())
    return opprof.Profile.from_json(json.dumps({**document, "limits": LIMITS}))


def varied(seed, count=70):
    """Every kind of record, each field now known and now not."""
    draw = random.Random(seed)

    def sometimes(chance, **fields):
        return fields if draw.random() < chance else {}

    def one(number):
        name = draw.choice(["add", "multiply", "exp", "matmul", "pad", "kernel"])
        calls, size = draw.choice([1, 1, 2, 30, 1001]), draw.choice([64, 10**5, 10**7])
        call_ns = round(draw.uniform(0.2, 9) * (size + 900))
        total_ns = calls * call_ns + (first_excess_ns := draw.choice([0, 0, 20 * call_ns]))
        self_ns = total_ns // draw.choice([2, 9, 30]) if name in ("pad", "kernel") else total_ns
        counters = sometimes(0.2, gil_ns=total_ns) | sometimes(0.1, failed_calls=1)
        counters |= sometimes(0.2, host_ns=call_ns) | sometimes(0.4, launch_bound_ns=total_ns)
        counters |= sometimes(0.1, compile_ns=call_ns // 2)
        return {
            **record(name, calls, total_ns, counters=counters, relay=name == "pad", library="numpy"),
            "dtypes": [draw.choice(["float32", "float64"])],
            "layout": "contiguous",
            "thread": draw.choice([1, 2]),
            "size_class": size.bit_length(),
            "shape": [size // 8],
            "first_ns": call_ns + first_excess_ns,
            "first_at_ns": 1000 * (number * 37 % count),
            **sometimes(name == "kernel", category="compiled"),
            **sometimes(0.9, stack=[draw.randrange(4)]),
            **sometimes(0.3, library_frame=draw.choice([4, 5])),
            **sometimes(0.8, scope=["model", f"layers.{draw.randrange(3)}", draw.choice(["attn", "mlp"])]),
            **sometimes(0.7, labels={"phase": draw.choice(["forward", "backward"])}),
            **sometimes(0.95, self_ns=self_ns, program_ns=self_ns),
            **sometimes(0.95, min_ns=call_ns // 2, max_ns=call_ns + first_excess_ns),
            **sometimes(0.9, bytes_in=2 * size * calls, bytes_out=size * calls),
            **sometimes(0.8, flops=size * calls),
            **sometimes(0.1, warm_calls=calls),
            **sometimes(0.1, once="unsafe"),
            **sometimes(name == "matmul", device="cuda:0"),
        }

    frames = [{"file": f"/app/{file}.py", "line": n, "function": file} for n, file in enumerate("aabc", 9)]
    frames += [{"file": f"/env/scipy/{file}", "line": 1, "package_path": f"scipy/{file}"} for file in "xy"]
    peek = [{"device": "cpu", "size_class": size_class, "bytes_per_second": 2e10} for size_class in (7, 17)]
    busy = {"threads": [{"thread": 1, "ran_ns": 7e9, "queued_ns": 3e9}]}
    threads = [{"id": 1, "name": "MainThread"}, {"id": 2, "name": "pool"}]
    return made(
        list(map(one, range(count))), frames=frames, limits=LIMITS, peek=peek, threads=threads, samples=busy
    )


def layered():
    """Six layers, in which attention is the largest single row and feed-forward the larger in all."""
    records, sites = [], []
    for layer in range(6):
        for part, ms in (("attn/scores", 5), ("mlp/up", 3), ("mlp/down", 3), ("mlp/act", 2)):
            scope = ["model", f"layers.{layer}", *part.split("/")]
            records.append(record("mm", 1, ms * 1e6, scope=scope, labels={"module": part[4:].title()}))
            for kind, new_bytes in (("saved activations", 1000 * ms), ("parameters", 0)):
                sizes = dict.fromkeys(("allocated_bytes", "at_peak_bytes", "at_end_bytes"), new_bytes)
                counts = dict.fromkeys(("allocated_blocks", "at_peak_blocks", "at_end_blocks"), new_bytes > 0)
                site = {"scope": scope, "kind": kind, "earlier_bytes": 0 if new_bytes else 7000}
                sites.append({**site, **sizes, **{name: int(count) for name, count in counts.items()}})
    memory = {"devices": [{"device": "cpu", "peak_bytes": 78_000, "sites": sites}]}
    return made(records, memory=memory, models=[{"steps": [[1, 4e7, 1e7], [1, 3.8e7, 0]]}])


def llama(**configuration):
    """Two layers' nodes, in a prompt and in generation."""
    records = []
    for phase, calls, call_ns in (("prompt", 1, 9e6), ("generation", 16, 2e5)):
        for index in range(6):
            weight = f"blk.{index // 3}.{('attn_q', 'ffn_up', 'ffn_up')[index % 3]}.weight"
            # Nodes of one name stay apart.
            labels = {"phase": phase, "index": index, "node": f"cur-{index // 3}", "backend": "CPU"}
            labels |= {
                "weight": weight,
                "inputs": f"{weight}, x",
                "dims": "64x64",
                "types": "q4_0",
                **configuration,
            }
            time_ns = calls * call_ns * (1 + index / 7)
            counters = {"work_ns": 1.5 * time_ns, "wait_ns": time_ns / 2}
            work = {"bytes_in": 5e4 * calls, "bytes_out": 256 * calls, "flops": 8192 * calls}
            records.append(
                record("MUL_MAT", calls, time_ns, labels=labels, counters=counters, library="ggml", **work)
            )
    return made(records)
