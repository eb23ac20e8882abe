"""What importing the package does, and does not do, to the process."""

import pytest
import torch
from helpers import run_python

from torch_mpsx import _C

CPU_PROGRAM = """
    import sys, torch
    if sys.argv[1] == "import":
        import torch_mpsx
    from torch.utils.checkpoint import checkpoint
    from torch.utils.data import DataLoader, TensorDataset

    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.Dropout(), nn.Flatten())
    optimizer = torch.optim.AdamW(model.parameters())
    data = TensorDataset(torch.randn(12, 2, 6))
    for reentrant in (True, False):
        for (batch,) in DataLoader(data, 4, shuffle=True, num_workers=1, pin_memory=True):
            with torch.autocast("cpu"), torch.random.fork_rng():
                loss = checkpoint(model, batch.requires_grad_(), use_reentrant=reentrant).sum()
            loss.backward()
            optimizer.step()
            print(loss.item(), loss.device)
    with torch.profiler.profile() as profile:
        torch.ones(2).tanh()
    print("aten::tanh" in {event.name for event in profile.events()})
    print(torch.compile(lambda x: (x.sin() // 0.25).sum())(batch.detach()))
    print(torch.jit.trace(model.eval(), batch)(batch).sum().item())
    if torch.accelerator.is_available():
        torch.accelerator.empty_cache()
        torch.accelerator.synchronize()
    torch.distributed.init_process_group(store=torch.distributed.HashStore(), rank=0, world_size=1)
    torch.distributed.all_reduce(batch.detach())
    torch.distributed.barrier()
    print(nn.parallel.DistributedDataParallel(model)(batch).sum().item())
    print(nn.DataParallel(model)(batch).sum().item(), model[0].weight.device)
    torch.distributed.destroy_process_group()
"""


@pytest.mark.slow
@pytest.mark.skipif(_C.base_type() != "cpu", reason="with a GPU, stock torch uses it too")
def test_a_cpu_program_gives_the_same_output():
    stock, ours = (run_python(CPU_PROGRAM, mode).stdout for mode in ("stock", "import"))
    assert len(stock.splitlines()) >= 11
    assert ours == stock


def test_import_is_explicit_light_and_may_come_late():
    script = """
        import sys, torch
        assert not hasattr(torch, "mpsx") and "torch_mpsx" not in sys.modules
        torch.ones(1, requires_grad=True).sum().backward()
        before = set(sys.modules)
        import torch_mpsx
        print([name for name in set(sys.modules) - before if "mpsx" not in name])
        leaf = torch.ones(2, device="mpsx", requires_grad=True)
        (leaf * 3).sum().backward()
        print(leaf.grad.tolist())
    """
    done = run_python(script)
    assert (done.stdout, done.stderr) == ("[]\n[3.0, 3.0]\n", "")


@pytest.mark.skipif(_C.base_type() != "cpu", reason="a forked child cannot use a GPU")
def test_the_fork_limit():
    script = """
        import os, torch, torch_mpsx
        torch.set_num_threads(1)
        leaf = torch.ones(2, device="mpsx", requires_grad=True)

        def in_child(work):
            if os.fork() == 0:
                try:
                    print(work(), flush=True)
                except RuntimeError as error:
                    print(error, flush=True)
                os._exit(0)
            os.wait()

        def gradient():
            return torch.autograd.grad((leaf * 3).sum(), leaf)[0].tolist()

        in_child(gradient)
        gradient()
        in_child(lambda: leaf.exp().log().sum().item())
        in_child(gradient)
    """
    before, forward, backward = run_python(script).stdout.splitlines()
    assert (before, forward) == ("[3.0, 3.0]", "2.0")
    assert "fork-based multiprocessing" in backward


def test_an_engine_that_cannot_start_names_the_way_out():
    done = run_python("import torch_mpsx", check=False, MPSX_ENGINE="steam")
    assert done.returncode == 1
    assert "'steam'" in done.stderr
    assert "MPSX_ENGINE=host" in done.stderr


def test_another_out_of_tree_device_is_not_displaced():
    script = "import torch; torch.utils.rename_privateuse1_backend('npu'); import torch_mpsx"
    assert "'npu' is already registered" in run_python(script, check=False).stderr


def test_info():
    lines = run_python(None, "-m", "torch_mpsx", "info").stdout.splitlines()
    facts = dict(line.split(maxsplit=1) for line in lines)
    assert (facts["torch"], facts["engine"]) == (torch.__version__, torch.mpsx.engine())
