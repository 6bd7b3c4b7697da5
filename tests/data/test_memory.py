import math

import pytest

from mlplab.data import memory


def test_what_a_container_uses_counts_against_its_limit_but_its_cache_does_not(
    tmp_path, monkeypatch
):
    (tmp_path / "own").write_text("4:cpu:/other\n0::/job/step\n")
    for group, limit in (("job", 1000), ("job/step", "max")):
        (tmp_path / group).mkdir()
        (tmp_path / group / "memory.max").write_text(f"{limit}\n")
        (tmp_path / group / "memory.current").write_text("900\n")
        (tmp_path / group / "memory.stat").write_text(
            "anon 600\ninactive_file 200\nactive_file 50\n"
        )
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert memory.free_memory() == 350


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Writes this process's list of groups, and the groups' files."""

    def write(own, files):
        for name, text in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    return write


@pytest.mark.parametrize("group", ["memory/job/step", "memory/job", "memory"])
@pytest.mark.parametrize(("limit", "inherited"), [(1000, 2**63), (2**63, 1000)])
def test_a_version_1_memory_limit_is_found_at_any_level(cgroups, group, limit, inherited):
    stat = f"inactive_file 1\ntotal_inactive_file 200\nhierarchical_memory_limit {inherited}"
    files = {"limit_in_bytes": limit, "usage_in_bytes": 900, "stat": stat}
    cgroups(
        "5:cpu:/\n4:memory:/job/step\n0::/",
        {f"{group}/memory.{name}": text for name, text in files.items()},
    )
    assert memory.free_memory() == 300


def version_1_quota(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("own", "files", "processors"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "800000 100000", "a/b/cpu.max": "150000 50000"}, 3),
        ("0::/", {"cpu.max": "20000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("3:cpu,cpuacct:/docker/1f", version_1_quota("cpu,cpuacct", 400_000), 4),
        ("3:cpuacct,cpu:/job\n0::/", version_1_quota("cpu/job", 400_000), 4),
        ("3:cpu:/", version_1_quota("cpu", -1), math.inf),
        ("3:cpuset:/job", version_1_quota("cpu/job", 100_000), math.inf),
    ],
)
def test_a_cpu_quota_is_read_in_both_versions(cgroups, own, files, processors):
    cgroups(own, files)
    assert memory.cpu_quota() == processors
