"""How much memory this machine, or its container, allows."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ROOT = Path("/")
# The folder and the file that hold a control group's limit, under cgroup v2 and under v1.
_LIMIT_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


def require_memory(n_bytes: float, what: str, alternative: str) -> None:
    """Refuse at once, before allocating, work that needs more memory than this machine has."""
    if n_bytes < 1e8:
        return
    import psutil

    limit = min([psutil.virtual_memory().total, *_group_limits()])
    if n_bytes > limit:
        raise MemoryError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB, and the limit is this machine's "
            f"{limit / 1e9:,.1f} GB. {alternative}"
        )


def _group_limits() -> Iterator[int]:
    """Yield what Linux allows our control group, and each above it: a container, say."""
    with suppress(OSError, ValueError):  # other systems have no groups
        for line in (_ROOT / "proc/self/cgroup").read_text("utf-8").splitlines():
            _, controller, path = line.split(":", 2)
            if controller in _LIMIT_FILES:
                (mount, name), group = _LIMIT_FILES[controller], Path(path.lstrip("/"))
                for folder in (group, *group.parents):
                    with suppress(OSError, ValueError):  # a group without a limit says "max"
                        yield int((_ROOT / "sys/fs/cgroup" / mount / folder / name).read_bytes())
