"""Each layout reaches the GPU kernel that was written for it, and gets the right answer there.

On the host engine, only the answers are checked.
"""

import collections

import pytest
import torch
from helpers import assert_same, mpsx, small_integers

from torch_mpsx import _C


def launched(call, *arguments):
    """Asserts the CPU's answer, and gives the strategies that were used."""
    ours = [mpsx(argument) for argument in arguments]
    before = collections.Counter(_C.launch_counts())
    with torch.mpsx.routes() as seen:
        got = call(*ours)
    used = collections.Counter(_C.launch_counts()) - before
    assert seen.native or torch.mpsx.engine() not in ("host", "emulator")
    assert_same(got, call(*arguments))
    return {name.partition("_")[0] for name in used}


def data(*shape, dtype=torch.float32):
    return small_integers(shape, dtype)


def segment_max(values, lengths):
    return torch.segment_reduce(values, "max", lengths=lengths)


def skewed(*inner):
    return data(20_000, *inner), torch.tensor([1] * 999 + [19_000, 0, 1])


SHORT = {"ScanLengths"}
LONG = {"SumLengths", "ScanLengths", "FindOwners", "JoinPieces"}
# The emulator's thresholds are low enough for these sizes to take the 64-bit paths and be split.
CASES = {
    "dense": (torch.add, [data(64), data(64)], {"MapVectors"}),
    "a row for all": (torch.add, [data(9, 64), data(64)], {"MapVectors"}),
    "one for each row": (torch.add, [data(9, 64), data(9, 1)], {"MapVectors"}),
    "odd": (torch.add, [data(63), data(63)], {"MapElements"}),
    "long and odd": (torch.add, [data(40_001)] * 2, {"MapVectors", "MapElements"}),
    "dense, 64-bit": (torch.add, [data(70_000)] * 2, {"MapVectorsWide"}),
    "two dtypes": (torch.add, [data(64), data(64).short()], {"MapMixed"}),
    "with a double": (torch.add, [data(64), data(64).double()], {"MapMixedDoubles"}),
    "rows": (lambda x: x.sum(1), [data(50, 301)], {"Rows"}),
    "short rows": (lambda x: x.sum(1), [data(500, 5)], {"ShortRows"}),
    "flat": (torch.argmin, [data(60_000)], {"Rows", "JoinSplits"}),
    "flat, 64-bit": (torch.argmin, [data(70_000)], {"RowsWide", "JoinSplitsWide"}),
    "columns": (lambda x: x.sum(0), [data(20, 64)], {"Columns"}),
    "odd columns": (lambda x: x.sum(0), [data(20, 63)], {"NarrowColumns"}),
    "tall, 64-bit": (lambda x: x.sum(0), [data(9000, 8)], {"ColumnsWide", "JoinSplitsWide"}),
    "cast rows": (lambda x: x.sum(1, dtype=torch.int32), [data(5, 64)], {"RowsMixed"}),
    "cast columns": (lambda x: x.sum(0, dtype=torch.int32), [data(5, 64)], {"ColumnsMixed"}),
    "double rows": (lambda x: x.sum(1, dtype=torch.double), [data(5, 64)], {"RowsMixedDoubles"}),
    "double columns": (
        lambda x: x.sum(0, dtype=torch.double),
        [data(5, 64)],
        {"ColumnsMixedDoubles"},
    ),
    "segments": (segment_max, [data(200), torch.tensor([99, 101])], {*SHORT, "SegmentRows"}),
    "skewed": (segment_max, skewed(), {*LONG, "SegmentRows"}),
    "skewed and wide": (segment_max, skewed(8), {*LONG, "SegmentColumns"}),
    "skewed and odd": (segment_max, skewed(3), {*LONG, "SegmentElements"}),
    "gather rows": (
        lambda x, i: x[i],
        [data(5, 8), torch.tensor([4, 0])],
        {"CheckIndices", "GatherVectors"},
    ),
    "gather": (
        lambda x, i: x[i],
        [data(5, 7), torch.tensor([4, 0])],
        {"CheckIndices", "GatherElements"},
    ),
    "scatter": (
        lambda x, i: x.index_add(0, i, x),
        [data(2, 8), torch.tensor([1, 1])],
        {"MapVectors", "CheckIndices", "Scatter"},
    ),
    "offsets": (
        lambda x, offsets: torch.segment_reduce(x, "sum", offsets=offsets),
        [data(9), torch.tensor([1, 4, 8])],
        {"CopyOffsets", "SegmentElements"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_strategy(case):
    call, arguments, expected = CASES[case]
    used = launched(call, *arguments)
    assert used == expected or torch.mpsx.engine() != "emulator"


def test_the_cases_reach_every_strategy():
    reached = set().union(*(strategies for *_, strategies in CASES.values()))
    assert reached == {name.partition("_")[0] for name in _C.kernel_names("emulator")}


def test_a_fault_is_raised_once_by_whatever_waits_next():
    ones, zeros = mpsx([1, 1]), mpsx([1, 0])
    for wait in (torch.mpsx.synchronize, ones.cpu, ones[0].item, ones.nonzero):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            ones // zeros
            wait()
        assert (ones // ones).tolist() == [1, 1]
