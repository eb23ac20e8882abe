"""The one table of where mpsx and stock CPU disagree on an OpInfo sample.

A row is `operator | aspect | dtypes | reason`. With EXPECTTEST_ACCEPT=1, test/test_consistency.py
rewrites it from what it finds; the reason of a new row is then yours to write.
"""

# ruff: noqa: E501

from collections import defaultdict

import expecttest

from torch_mpsx.check.report import Report

UNEXPLAINED = "unexplained"

TABLE = expecttest.Expect("""\
__radd__ | reference | complex128 complex64 | the CPU multiplies an infinite operand by alpha=1+0j, which gives NaN
__rmul__ | reference | complex64 | products overflow, and the CPU's strided loop then differs from its contiguous one, which mpsx follows
__rsub__ | reference | complex128 complex64 | the CPU multiplies an infinite operand by alpha=1+0j, which gives NaN
add | reference | complex128 complex32 complex64 | the CPU multiplies an infinite operand by alpha=1+0j, which gives NaN
cov | gradient | complex64 float32 | rounding: the formula calls our sum and mul, and an element lands just outside the tolerance
linalg.householder_product | gradient | complex64 | rounding: the formula calls our sum and mul, and an element lands just outside the tolerance
mul | gradient | complex32 | the CPU has no ComplexHalf sum; against complex128, autograd rounds each product before it is summed
mul | reference | complex64 | products overflow, and the CPU's strided loop then differs from its contiguous one, which mpsx follows
rsub | reference | complex128 complex64 | the CPU multiplies an infinite operand by alpha=1+0j, which gives NaN
sub | reference | complex128 complex32 complex64 | the CPU multiplies an infinite operand by alpha=1+0j, which gives NaN
""")


def reasons() -> dict[tuple[str, str, str], str]:
    """By operator, aspect and dtype."""
    rows = [line.split(" | ") for line in TABLE.expected.splitlines()]
    return {
        (operator, aspect, dtype): reason
        for operator, aspect, dtypes, reason in rows
        for dtype in dtypes.split()
    }


def table_after(reports: list[Report]) -> str:
    """The table as these reports would have it. Rows of other operators stay."""
    known = reasons()
    checked = {report.operator for report in reports}
    keys = {key for key in known if key[0] not in checked}
    keys |= {found.key for report in reports for found in report.differences}
    dtypes = defaultdict(list)
    for key in sorted(keys):
        dtypes[key[0], key[1], known.get(key, UNEXPLAINED)].append(key[2])
    return "".join(
        f"{operator} | {aspect} | {' '.join(names)} | {reason}\n"
        for (operator, aspect, reason), names in dtypes.items()
    )
