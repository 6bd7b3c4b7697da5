"""Kill runs, and the commands that follow them, at random moments. Each run must still end with
the very losses of an unbroken one."""

import argparse
import os
import random
import sys

from benchmarks.commands import mlplab, scratch_home, verdict
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from tests.support.faults import kill_and_resume
from tests.support.runs import configured, curve
from tests.support.stacks import EVERYTHING


def main() -> int:
    """Run the benchmark, and return 1 if a goal is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    # Long enough to pass several checkpoints, and the kills fall on both sides of one.
    settings, dice = configured(f"{EVERYTHING} train.epochs=1200"), random.Random(args.seed)
    os.environ["OMP_NUM_THREADS"] = "1"
    kills, same = 0, []
    with scratch_home():
        unbroken = RunFolder.create(settings, "unbroken")
        mlplab("resume", unbroken.id, "--json")
        while kills < args.kills:
            run = Run(RunFolder.create(settings, "soak"))
            while run.resumable and kills < args.kills:
                run = kill_and_resume(run.id, dice, within=7)
                kills += run.status == "interrupted"
            if run.resumable:
                mlplab("resume", run.id, "--json")
            same.append(curve(Run(run.folder)) == curve(Run(unbroken)))
    figure = f"{sum(same)} of {len(same)} runs ended with the same losses"
    return int(not verdict(f"{kills} kills", figure, "all", all(same)))


if __name__ == "__main__":
    sys.exit(main())
