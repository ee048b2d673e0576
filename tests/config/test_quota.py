import pytest

from tests.repos import write_files
from trainbisect.config.quota import core_quota, free_memory
from trainbisect.runner.devices import divide


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "400000 100000\n"}, 4),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 2),
        (
            "3:cpu,cpuacct:/docker/1\n2:memory:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_the_tightest_enclosing_quota_counts(tmp_path, groups, files, expected):
    write_files(
        tmp_path, {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    )
    assert core_quota(tmp_path) == expected


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/job/step", {"job/memory.max": "1000", "job/memory.stat": "anon 300\nfile 600\n"}),
        ("2:memory:/", {"memory/memory.limit_in_bytes": "1000", "memory/memory.stat": "total_rss 300\ncache 600\n"}),
    ],
)
def test_a_container_s_free_memory_is_its_limit_less_what_cannot_make_way(tmp_path, groups, files):
    write_files(
        tmp_path, {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    )
    assert free_memory(tmp_path) == 700


def test_workers_share_the_quota_and_are_held_to_no_cores():
    assert [(each.threads, each.cores) for each in divide(range(64), [], jobs=2, quota=4)] == [(2, ())] * 2
    assert len(divide(range(64), [], jobs=8, quota=4)) == 4
