"""Devices, streams and events, through torch.mpsx and torch.accelerator."""

import time

import pytest
import torch


def test_mpsx_is_the_accelerator():
    accelerator = torch.accelerator
    assert accelerator.is_available()
    assert accelerator.current_accelerator().type == "mpsx"
    assert accelerator.device_count() == torch.mpsx.device_count() >= 1
    assert torch.get_device_module("mpsx") is torch.mpsx
    assert torch.float32 in accelerator.get_device_capability()["supported_dtypes"]
    accelerator.set_device_index(0)
    with accelerator.device_index(0), torch.mpsx.device("mpsx:0"):
        assert accelerator.current_device_index() == torch.mpsx.current_device() == 0
    accelerator.synchronize()
    if hasattr(accelerator, "empty_host_cache"):
        accelerator.empty_host_cache()


@pytest.mark.parametrize(
    "use",
    [
        lambda name: torch.ones(1, device=name),
        lambda name: torch.ones(1).to(name),
        lambda name: torch.tensor([1], device=name),
        lambda name: torch.tril_indices(2, 2, device=name),
        torch.Generator,
        torch.Stream,
        torch.mpsx.set_device,
        torch.mpsx.synchronize,
        torch.mpsx.memory_allocated,
        torch.accelerator.set_device_index,
    ],
)
def test_a_bad_index_is_refused_at_once(use):
    with pytest.raises(RuntimeError, match=r"There is no device mpsx:99.*device_count"):
        use("mpsx:99")
    assert torch.mpsx.current_device() == 0


@pytest.mark.skipif(torch.mpsx.engine() == "metal", reason="MPS has one stream")
def test_the_current_stream_follows_with_blocks():
    default, side = torch.mpsx.current_stream(), torch.mpsx.Stream()
    assert default == torch.mpsx.default_stream() != side
    with torch.mpsx.stream(side):
        assert torch.mpsx.current_stream() == torch.accelerator.current_stream() == side
        with torch.mpsx.stream(None):
            assert torch.mpsx.current_stream() == side
    assert torch.mpsx.current_stream() == default


def test_work_on_a_side_stream_can_be_waited_for():
    side = torch.Stream("mpsx")
    leaf = torch.ones(1000, device="mpsx", requires_grad=True)
    side.wait_stream(torch.mpsx.current_stream())
    with side:
        total = (leaf * 3).sum()
        leaf.record_stream(side)
    torch.mpsx.current_stream().wait_event(side.record_event())
    total.backward()
    side.synchronize()
    assert side.query()
    assert (total.item(), leaf.grad.sum().item()) == (3000, 3000)


@pytest.mark.parametrize("event", [torch.mpsx.Event, torch.Event])
def test_events_measure_time(event):
    start, end = event(enable_timing=True), event(enable_timing=True)
    began = time.perf_counter()
    start.record()
    start.synchronize()
    time.sleep(0.02)
    end.record()
    end.synchronize()
    assert end.query()
    assert 19 <= start.elapsed_time(end) <= (time.perf_counter() - began) * 1000 + 1


def test_an_event_without_timing_says_so():
    start, end = torch.mpsx.Event(), torch.mpsx.Event()
    start.record()
    end.record()
    with pytest.raises((RuntimeError, ValueError), match="enable_timing"):
        start.elapsed_time(end)


def test_default_device():
    torch.set_default_device("mpsx")
    try:
        assert torch.get_default_device() == torch.device("mpsx:0")
        assert torch.nn.Linear(2, 2)(torch.arange(2.0)).is_mpsx
        assert torch.tensor([1]).is_mpsx
    finally:
        torch.set_default_device(None)
    with torch.device("mpsx"):
        assert torch.rand(1).is_mpsx
