import pytest

from xcdask._utils.memory import cgroup_limits


@pytest.mark.parametrize(
    "listing, limits",
    [
        (
            "0::/system.slice/slurm/job_7/step_0\n",
            {
                "system.slice/slurm/job_7/step_0/memory.max": "max\n",
                "system.slice/slurm/job_7/memory.max": "4000\n",
                "system.slice/memory.max": "9000\n",
                "user.slice/memory.max": "1\n",
            },
        ),
        (
            "5:cpu,cpuacct:/other\n4:memory:/slurm/job_7\n0::/\n",
            {
                "memory/slurm/job_7/memory.limit_in_bytes": "4000\n",
                "memory/memory.limit_in_bytes": "9000\n",
                "memory/other/memory.limit_in_bytes": "1\n",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_the_limits_of_nested_cgroups_are_found(listing, limits, tmp_path):
    assert not list(cgroup_limits(tmp_path))
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in (files | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_limits(tmp_path)) == [4000, 9000]
