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
