"""How many decoder children this machine, or this job's share of it, can carry."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

_CLIENT_BYTES = 1 << 30
_CHILD_BYTES = 256 << 20


def _limits(controller: str, name: str, root: Path, membership: Path) -> Iterator[list[str]]:
    """The fields of this file in our cgroup and in each one above it; SLURM sets limits on a parent."""
    with contextlib.suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                base = root / controller
                for folder in (Path(group), *Path(group).parents):
                    with contextlib.suppress(OSError):
                        yield (base / str(folder).lstrip("/") / name).read_text().split()


def default_workers(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    def read(controller: str, name: str) -> list[list[str]]:
        return list(_limits(controller, name, root, membership))

    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    old_quotas = zip(read("cpu", "cpu.cfs_quota_us"), read("cpu", "cpu.cfs_period_us"), strict=False)
    for quota, period in [*read("", "cpu.max"), *(quota + period for quota, period in old_quotas)]:
        if quota.isdigit():
            counts.append(math.ceil(int(quota) / int(period)))
    memory = [
        int(limit)
        for (limit,) in read("", "memory.max") + read("memory", "memory.limit_in_bytes")
        if limit.isdigit()
    ]
    memory.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    return max(min(*counts, (min(memory) - _CLIENT_BYTES) // _CHILD_BYTES), 1)
