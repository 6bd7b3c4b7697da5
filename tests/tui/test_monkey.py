"""A short monkey test. `python -m benchmarks.monkey` is the long one."""

import pytest

from tests.support.monkey import STATES, run_monkey


@pytest.mark.parametrize("state", STATES)
async def test_random_bursts_leave_no_traceback_orphan_or_lost_run(state, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts = await run_monkey(seed=0, state=state, count=60)
    assert counts["events"] == 60
