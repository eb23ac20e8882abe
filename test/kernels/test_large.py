"""Past 2^31 elements, and what the kernels allocate."""

from functools import partial

import pytest
import torch
from helpers import mpsx, natively

COUNT = 2**31 + 1000


@pytest.fixture(autouse=True)
def release_memory():
    yield
    torch.mpsx.empty_cache()


@pytest.mark.slow
def test_reductions_and_division_past_2_to_the_31():
    values = torch.ones(COUNT, dtype=torch.int8, device="mpsx")
    values[-3], values[-2] = -100, 100
    with natively("sum", "argmin", "argmax", "floor_divide"):
        assert values.sum().item() == COUNT - 2
        assert values.argmin().item() == COUNT - 3
        assert values.view(2, -1).t().argmax().item() == COUNT - 3
        assert values.view(-1, 8).sum(0)[-3:].tolist() == [COUNT // 8 + n for n in (-101, 99, 0)]
        assert values.view(8, -1).argmin(1)[-1].item() == COUNT // 8 - 3
        values //= 7
    assert values[-4:].tolist() == [0, -15, 14, 0]


@pytest.mark.slow
def test_segments_past_2_to_the_31():
    values = torch.zeros(COUNT, dtype=torch.bfloat16, device="mpsx")
    values[-7], values[-1] = 3, 5
    values.requires_grad_()
    with natively("segment_reduce", "_segment_reduce_backward"):
        result = torch.segment_reduce(values, "max", lengths=mpsx([COUNT - 4, 4]))
        result.sum().backward()
    assert result.tolist() == [3, 5]
    assert values.grad[-8:].tolist() == [0, 1, 0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.int().t()[::2].sum,
        lambda x: partial(x.t().nansum, 0, dtype=torch.float64),
        lambda x: x.t()[:, ::2].argmin,
        lambda x: partial(x.remainder_, x.short().t()),
        lambda x: partial(torch.segment_reduce, x.t(), "max", lengths=mpsx([400, 600])),
    ],
)
def test_no_kernel_makes_a_full_size_temporary(call):
    values = torch.ones(1000, 1000, device="mpsx")
    prepared = call(values)
    torch.mpsx.reset_peak_memory_stats()
    before = torch.mpsx.memory_allocated()
    with torch.mpsx.routes() as seen:
        prepared()
    assert seen.native and not seen.delegated
    assert torch.mpsx.max_memory_allocated() - before < values.nbytes // 20
