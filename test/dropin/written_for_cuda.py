"""What scripts written for CUDA or MPS do. test_launcher.py runs these under the launcher."""

import io
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from torch import nn

EACH = pytest.mark.parametrize("name", ["cuda", "mps", "cuda:0", torch.device("mps", 0)], ids=str)


def test_both_are_available():
    assert torch.cuda.is_available()
    assert torch.backends.mps.is_available()
    assert torch.backends.mps.is_built()
    assert torch.mps.is_available()
    assert torch.cuda.device_count() == torch.mpsx.device_count()
    assert torch.cuda.get_device_properties(0).total_memory == torch.cuda.mem_get_info()[1]
    assert torch.cuda.get_device_name() == torch.cuda.get_device_properties("cuda").name
    assert torch.cuda.is_bf16_supported()
    torch.cuda.set_device(torch.device("cuda:0"))
    with torch.cuda.device("cuda:0"), torch.cuda.nvtx.range("step"):
        assert torch.cuda.current_device() == 0


@EACH
def test_every_way_to_make_a_tensor(name):
    ones = torch.ones(2)
    made = [
        torch.ones(2, device=name),
        torch.full((2,), 1.0, device=name),
        torch.linspace(1, 1, 2, device=name),
        torch.randint(1, 2, (2,), device=name),
        torch.tensor([1, 1], device=name),
        torch.as_tensor(np.ones(2), device=name),
        torch.asarray([1, 1], device=name),
        torch.ones_like(ones, device=name),
        torch.tril_indices(2, 2, device=name)[0, 1:],
        torch.sparse_coo_tensor([[0, 1]], ones, device=name, check_invariants=True).to_dense(),
        ones.new_ones(2, device=name),
        ones.new_tensor([1, 1], device=name),
        ones.to(name),
        ones.to(name, torch.half),
        ones.to(device=name, non_blocking=True),
        ones.pin_memory().cuda(),
        ones.cuda(0, non_blocking=True),
        ones.cuda(ones.cuda().device),
        ones.type("torch.cuda.LongTensor"),
    ]
    assert [(x.device.type, x.tolist()) for x in made] == [("mpsx", [1, 1])] * len(made)
    assert made[0].to(name) is made[0].cuda() is made[0]
    assert made[0].is_cuda
    assert not ones.is_cuda


def test_legacy_tensor_types():
    made = torch.cuda.FloatTensor([1, 2])
    assert (made.device.type, made.tolist()) == ("mpsx", [1, 2])
    assert isinstance(made, torch.cuda.FloatTensor)
    converted = torch.ones(1).type(torch.cuda.LongTensor)
    assert (converted.device.type, converted.dtype) == ("mpsx", torch.int64)
    torch.set_default_tensor_type(torch.cuda.DoubleTensor)
    try:
        assert torch.ones(1).type() == "torch.mpsx.DoubleTensor"
    finally:
        torch.set_default_tensor_type("torch.FloatTensor")
    assert torch.ones(1).type() == "torch.FloatTensor"


def test_other_devices_are_left_alone():
    with torch.device("meta"):
        assert nn.Linear(2, 2).weight.is_meta
    assert torch.ones(1, device="cuda").cpu().is_cpu
    assert torch.ones(1).is_cpu
    with pytest.raises(RuntimeError, match="There is no device mpsx:99"):
        torch.ones(1, device="cuda:99")


@EACH
def test_modules_and_default_devices(name):
    assert nn.Linear(2, 2).to(name).weight.is_mpsx
    assert nn.Linear(2, 2, device=name).weight.is_mpsx
    with torch.device(name):
        assert torch.arange(2).is_mpsx


def test_data_parallel():
    model = nn.Linear(2, 2).cuda()
    assert torch.equal(nn.DataParallel(model)(torch.ones(3, 2)), model(torch.ones(3, 2).cuda()))


def test_threads_and_torchscript():
    results = []
    thread = threading.Thread(target=lambda: results.append(torch.ones(1, device="cuda")))
    thread.start()
    thread.join()

    @torch.jit.script
    def shift(x):
        return x + torch.ones(1, device="cuda")

    assert repr(shift(results[0])) == "tensor([2.], device='mpsx:0')"
    torch.jit.save(torch.jit.script(nn.Linear(1, 1)), file := io.BytesIO())
    assert torch.jit.load(io.BytesIO(file.getvalue()), map_location="cuda").weight.is_mpsx


@pytest.mark.parametrize("module", [torch.cuda, torch.mps], ids=["cuda", "mps"])
def test_seeding_and_timing(module):
    module.manual_seed(5)
    state, first = module.get_rng_state(), torch.rand(3, device="cuda")
    module.set_rng_state(state)
    with torch.random.fork_rng([0], device_type="cuda"):
        torch.rand(3, device="cuda")
    assert torch.equal(torch.rand(3, device="cuda"), first)
    generator = torch.Generator(device="cuda").manual_seed(5)
    assert torch.equal(torch.rand(3, device="cuda", generator=generator), first)
    assert isinstance(generator, torch.Generator)
    assert isinstance(torch.default_generator, torch.Generator)
    start, end = module.Event(enable_timing=True), module.Event(enable_timing=True)
    start.record()
    end.record()
    module.synchronize()
    assert start.elapsed_time(end) >= 0


def test_streams_and_memory():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated("cuda")
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side
        block = torch.ones(1000, device="cuda")
    torch.cuda.current_stream().wait_stream(side)
    assert torch.cuda.max_memory_allocated() >= before + block.nbytes
    assert torch.mps.current_allocated_memory() == torch.cuda.memory_allocated()
    assert "allocated" in torch.cuda.memory_summary().lower()
    torch.cuda.empty_cache()
    torch.mps.set_per_process_memory_fraction(0.0)
    assert torch.ones(1 << 22, device="mps").sum().item() == 1 << 22


@pytest.mark.parametrize(
    ("autocast", "scaler"),
    [
        (lambda: torch.autocast("cuda"), torch.amp.GradScaler),
        (lambda: torch.autocast(device_type="mps"), lambda: torch.GradScaler("mps")),
        (torch.cuda.amp.autocast, torch.cuda.amp.GradScaler),
    ],
)
def test_mixed_precision(autocast, scaler):
    model, scaler = nn.Linear(1, 1, bias=False).cuda(), scaler()
    nn.init.ones_(model.weight)
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    with autocast():
        assert torch.is_autocast_enabled()
        result = model(torch.full((1,), 0.5, device="cuda"))
    assert not torch.is_autocast_enabled()
    assert result.dtype == torch.float16
    scaler.scale(result.float() / 4).backward()
    assert model.weight.grad.item() == 2**16 / 8
    scaler.step(optimizer)
    assert model.weight.item() == 0.875


@EACH
def test_map_location(name):
    file = io.BytesIO()
    torch.save(torch.arange(3), file)
    file.seek(0)
    assert repr(torch.load(file, map_location=name)) == "tensor([0, 1, 2], device='mpsx:0')"


def test_a_checkpoint_from_a_gpu(monkeypatch):
    file = io.BytesIO()
    with monkeypatch.context() as patched:
        patched.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
        torch.save(torch.arange(3), file)
    for location in (None, lambda storage, _: storage.cuda(0)):
        file.seek(0)
        assert repr(torch.load(file, location)) == "tensor([0, 1, 2], device='mpsx:0')"


def test_compile():
    @torch.compile(fullgraph=True)
    def function(x):
        name = "cuda" if torch.cuda.is_available() else "cpu"
        with torch.autocast("cuda", torch.bfloat16):
            return (x.cuda() * x.cuda().is_cuda + torch.arange(2, device=name)) @ torch.eye(2).to(
                name
            )

    assert (
        repr(function(torch.ones(2))) == "tensor([1., 2.], device='mpsx:0', dtype=torch.bfloat16)"
    )


def test_a_child_process_inherits_it():
    child = "import torch_mpsx, torch; print(torch.ones(1).cuda().device)"
    assert subprocess.check_output([sys.executable, "-c", child], text=True) == "mpsx:0\n"
