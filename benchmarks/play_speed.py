"""How long does each panel of `play` take to answer for all of a run's stages?

python benchmarks/play_speed.py runs/lab

Each question goes through the real server, as the page's do. Run it with OMP_NUM_THREADS=1.
"""

import json
import sys
import time
from http.client import HTTPConnection
from statistics import median
from threading import Thread

from babylm.lab.play.server import open_server
from babylm.runs.folder import Run

PAIRS = [  # No sentence is asked twice, so no answer comes from a cache.
    (f"look at these {size} {noun}s over there .", f"look at these {size} {noun} over there .")
    for size in ("big", "little", "funny", "red")
    for noun in ("dog", "cup", "rabbit", "truck", "antelope")
]

began = time.perf_counter()
server = open_server(0)
server.load([Run.open(sys.argv[1])])
print(f"Loading {len(server.runs[0].models)} stages took {time.perf_counter() - began:.1f} s.")
Thread(target=server.serve_forever, daemon=True).start()

times: dict[str, list[float]] = {}
for good, bad in PAIRS:
    start, pair = " ".join(good.split()[:5]), {"good": good, "bad": bad}
    questions = {
        "sentence": {"text": good},
        "pair": pair,
        "inside": pair | {"off": [[2, 0]]},
        "guesses": {"text": start},
        "continuations": {"text": start},
        "heard": {"text": " ".join(good.split()[3:5])},
    }
    for panel, question in questions.items():
        began = time.perf_counter()
        connection = HTTPConnection(*server.server_address)
        connection.request("POST", f"/{panel}", json.dumps(question | {"run": 0}))
        if "message" not in json.load(connection.getresponse()):
            times.setdefault(panel, []).append(1000 * (time.perf_counter() - began))
for panel, own in times.items():
    print(f"{panel:14} median {median(own):4.0f} ms, longest {max(own):4.0f} ms, of {len(own)}")
