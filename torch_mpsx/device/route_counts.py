"""Shows which way each operator ran."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from torch_mpsx import _C


class Routes:
    """Calls by operator, such as "aten::sum.dim_IntList". Views and `empty` take no route."""

    def __init__(self, log: _C.RouteLog) -> None:
        self._log = log

    @property
    def native(self) -> Counter[str]:
        """Ran one of our kernels."""
        return Counter(self._log.counts(0))

    @property
    def delegated(self) -> Counter[str]:
        """Ran the base's kernel on the same memory."""
        return Counter(self._log.counts(1))

    @property
    def copied(self) -> Counter[str]:
        """Ran the CPU's kernel on a copy."""
        return Counter(self._log.counts(2))

    @property
    def on_cpu(self) -> Counter[str]:
        """The native and delegated calls that the Metal engine ran on the CPU, in place."""
        return Counter(self._log.counts(3))

    def __str__(self) -> str:
        notes = {name: f"  ({n} on the CPU)" for name, n in self.on_cpu.items()}
        rows = [("route", "calls", "operator")]
        for route in ("native", "delegated", "copied"):
            counts = getattr(self, route).most_common()
            rows += [(route, str(n), name + notes.get(name, "")) for name, n in counts]
        return "\n".join(f"{route:<9} {calls:>8}  {name}" for route, calls, name in rows)

    __repr__ = __str__


@contextlib.contextmanager
def routes() -> Iterator[Routes]:
    """Counts the calls that any thread makes inside the `with` block."""
    log = _C.RouteLog()
    log.start()
    try:
        yield Routes(log)
    finally:
        log.stop()
