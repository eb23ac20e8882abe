"""Tensors that go to other processes and libraries."""

import numpy as np
import pytest
import torch
from helpers import assert_same, mpsx, run_python
from torch.utils.data import DataLoader, TensorDataset

from torch_mpsx import _C


def test_dlpack_round_trip_shares_memory():
    values = torch.arange(6.0, device="mpsx").view(2, 3)
    for exported in (values.T, torch.utils.dlpack.to_dlpack(values.T)):
        twin = torch.from_dlpack(exported)
        assert (twin.device, twin.stride()) == (values.device, (1, 3))
        twin.neg_().add_(1)
        assert_same(values, twin.T.cpu())
    del values
    assert twin.sum(0).tolist() == [3, 12]


def test_dlpack_to_the_cpu():
    assert np.from_dlpack(mpsx([1, 2]), device="cpu").tolist() == [1, 2]
    assert_same(torch.from_dlpack(np.arange(3), device="mpsx"), torch.arange(3))


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
def test_data_loader_with_workers_and_pinned_memory():
    loader = DataLoader(TensorDataset(torch.arange(40)), 8, num_workers=2, pin_memory=True)
    weight = mpsx(1.0, requires_grad=True)
    for _ in range(2):
        for (batch,) in loader:
            assert batch.is_pinned()
            (batch.to("mpsx", non_blocking=True) * weight).sum().backward()
    assert weight.grad.item() == 2 * sum(range(40))


SPAWNING = """
import torch, torch_mpsx

def child(model, view, replies, done):
    with torch.no_grad():
        model.weight.fill_(5)
    replies.put((view * 2, view.to_sparse(), model.weight.requires_grad))
    done.wait()

if __name__ == "__main__":
    context = torch.multiprocessing.get_context("spawn")
    model = torch.nn.Linear(1, 1).to("mpsx").share_memory()
    whole = torch.arange(6.0, device="mpsx")
    replies, done = context.Queue(), context.Event()
    process = context.Process(target=child, args=(model, whole[1::2], replies, done))
    process.start()
    doubled, sparse, requires_grad = replies.get(timeout=120)
    print(doubled + 0, sparse.to_dense(), requires_grad, whole.sum().item())
    print(model.weight.item() == 5, model.weight.is_shared())
    del doubled, sparse
    done.set()
    process.join()
"""


@pytest.mark.slow
def test_tensors_sent_to_a_spawned_process(tmp_path):
    (tmp_path / "spawning.py").write_text(SPAWNING)
    values, sharing = run_python(None, tmp_path / "spawning.py").stdout.splitlines()
    assert values == (
        "tensor([ 2.,  6., 10.], device='mpsx:0') tensor([1., 3., 5.], device='mpsx:0') True 15.0"
    )
    assert sharing == ("False False" if _C.base_type() == "mps" else "True True")
