"""Send the playground random keys, clicks and resizes in bursts, while it is idle, training,
in live mode, in a lesson, sweeping, fixing and on a table. There must be no traceback, no orphan
worker and no lost run."""

import argparse
import asyncio
import contextlib
import gc
import os
import sys
import tempfile
import traceback
from collections import Counter

from benchmarks.commands import scratch_home, verdict
from tests.support.monkey import STATES, run_monkey


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000, help="in all")
    parser.add_argument("--seeds", type=int, default=14, help="they take the states in turn")
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    # The monkey may choose an image set, and must not download it.
    os.environ.update(http_proxy="http://127.0.0.1:0", https_proxy="http://127.0.0.1:0")
    os.environ["no_proxy"] = "127.0.0.1"
    gc.set_threshold(50_000)  # at the usual threshold, collecting takes a seventh of the time
    totals, failures = Counter[str](), 0
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        state, count = STATES[seed % len(STATES)], -(-args.events // args.seeds)
        with scratch_home(), tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            try:
                totals += asyncio.run(run_monkey(seed, state, count))
                print(
                    f"seed {seed}, {state}: passed, {totals['events']:,} events so far", flush=True
                )
            except Exception:
                failures += 1
                print(f"seed {seed}, {state}: FAILED\n{traceback.format_exc()}", flush=True)
    print(", ".join(f"{name} {count:,}" for name, count in sorted(totals.items())))
    figure = f"{failures} of {args.seeds} seeds failed"
    return int(not verdict(f"{totals['events']:,} events", figure, "none", not failures))


if __name__ == "__main__":
    sys.exit(main())
