"""The allocator."""

import gc
import random

import pytest
import torch

from torch_mpsx import _C

MB = 1 << 20
on_cpu_base = pytest.mark.skipif(_C.base_type() != "cpu", reason="the GPU's allocator is torch's")


@pytest.fixture(autouse=True)
def clean_cache():
    gc.collect()
    torch.mpsx.empty_cache()
    torch.mpsx.reset_peak_memory_stats()


def block(size):
    return torch.empty(size, dtype=torch.uint8, device="mpsx")


@pytest.mark.parametrize("module", [torch.mpsx, torch.accelerator], ids=["mpsx", "accelerator"])
def test_statistics(module):
    allocated, reserved = module.memory_allocated(), module.memory_reserved()
    tensor = block(32 * MB)
    assert 32 * MB <= module.memory_allocated() - allocated < 33 * MB
    del tensor
    assert module.memory_allocated() == allocated
    assert module.max_memory_allocated() >= allocated + 32 * MB
    assert module.max_memory_reserved() >= module.memory_reserved() >= 32 * MB
    module.empty_cache()
    module.reset_peak_memory_stats()
    assert module.memory_reserved() == reserved
    assert module.max_memory_allocated() == allocated
    assert module.memory_stats()["allocated_bytes.all.current"] == allocated


def test_free_and_total_memory():
    free, total = torch.mpsx.mem_get_info()
    assert 0 < free <= total == torch.accelerator.get_memory_info()[1]


def test_freed_memory_is_reused():
    address = block(8 * MB).data_ptr()
    assert block(8 * MB).data_ptr() == address


def test_it_serves_delegated_results_but_not_cpu_tensors():
    values = torch.ones(MB, device="mpsx")
    before = torch.mpsx.memory_allocated()
    on_cpu = [torch.ones(MB), torch.ones(MB).exp(), values.cpu()]
    assert torch.mpsx.memory_allocated() == before
    result = values.exp()
    assert torch.mpsx.memory_allocated() - before >= 4 * MB
    del result
    assert torch.mpsx.memory_allocated() == before
    assert on_cpu[2].sum() == MB


def test_training_leaks_nothing():
    """oneDNN, behind convolution and LSTM, allocates through the raw interface."""
    conv, lstm = torch.nn.Conv1d(8, 8, 3).mpsx(), torch.nn.LSTM(8, 8).mpsx()
    after_step = []
    for _ in range(4):
        lstm(conv(torch.randn(16, 8, 10, device="mpsx")))[0].sum().backward()
        after_step.append(torch.mpsx.memory_allocated())
    assert len(set(after_step[1:])) == 1


@on_cpu_base
@pytest.mark.parametrize("pattern", ["growing", "random"])
def test_ever_changing_shapes_do_not_grow_the_cache(pattern):
    draw = random.Random(0)
    start = torch.mpsx.memory_reserved()
    live = [None] * 6
    for step in range(3000):
        size = step * 5003 if pattern == "growing" else int(2 ** draw.uniform(4, 24))
        live[draw.randrange(6)] = block(size)
    peak = torch.mpsx.max_memory_allocated()
    assert torch.mpsx.max_memory_reserved() - start <= 1.5 * peak + 16 * MB


def test_live_blocks_never_overlap():
    draw = random.Random(1)
    live = {}
    for step in range(1500):
        slot = draw.randrange(40)
        if slot in live:
            tensor, value = live.pop(slot)
            assert tensor.min() == tensor.max() == value
        live[slot] = block(int(2 ** draw.uniform(0, 21))).fill_(step % 251), step % 251
        if step % 400 == 0:
            torch.mpsx.empty_cache()


@pytest.mark.parametrize(
    "too_much",
    [
        lambda: block(1 << 50),
        lambda: block(1).expand(1 << 50) + 1,
        lambda: block(1).expand(1 << 50).neg(),
        lambda: block(1).resize_(1 << 50),
    ],
    ids=["empty", "native", "delegated", "resize"],
)
def test_running_out_raises_and_the_process_carries_on(too_much):
    before = torch.mpsx.memory_allocated()
    with pytest.raises(torch.OutOfMemoryError, match="out of memory"):
        too_much()
    gc.collect()
    assert torch.mpsx.memory_allocated() == before
    assert torch.ones(MB, device="mpsx").sum().item() == MB


def test_the_cache_is_released_before_the_limit_is_reported():
    limit = torch.mpsx.memory_reserved() + 100 * MB
    torch.mpsx.set_per_process_memory_fraction(limit / torch.mpsx.mem_get_info()[1])
    try:
        pieces = [block(20 * MB) for _ in range(4)]
        with pytest.raises(torch.OutOfMemoryError):
            block(60 * MB)
        del pieces
        assert block(90 * MB).fill_(1)[-1].item() == 1
    finally:
        torch.mpsx.set_per_process_memory_fraction(1.0)
    with pytest.raises(ValueError, match="fraction"):
        torch.mpsx.set_per_process_memory_fraction(1.5)


def test_pinned_memory_is_reported_truthfully():
    plain = torch.arange(4.0)
    pinned = plain.pin_memory()
    assert (plain.is_pinned(), pinned.is_pinned(), pinned[2:].is_pinned()) == (False, True, True)
    assert torch.empty(3, pin_memory=True).is_pinned()
    assert pinned.to("mpsx", non_blocking=True).tolist() == [0, 1, 2, 3]
