"""Two processes on loopback, under torchrun."""

import sys

import pytest
from helpers import run_python

pytestmark = pytest.mark.slow

COLLECTIVES = """
import copy, os, torch, torch_mpsx
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.distributed.fsdp import fully_shard

torch.mpsx.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group()
rank = dist.get_rank()

def mine(size=2):
    return torch.arange(size, device="mpsx") + 10.0 * rank

def check(got, expected):
    assert got.is_mpsx and got.tolist() == expected, (got, expected)

for group in (None, dist.new_group(backend="gloo")):
    work = dist.all_reduce(x := mine(), group=group, async_op=True)
    check(work.get_future().wait()[0], [10, 12])
    check(x, [10, 12])
dist.broadcast(x := mine(), 1)
check(x, [10, 11])
dist.reduce(x := mine(), 0, dist.ReduceOp.MAX)
assert rank or x.tolist() == [10, 11]
dist.all_gather(parts := [mine(), mine()], mine())
check(torch.cat(parts), [0, 1, 10, 11])
dist.all_gather_into_tensor(x := mine(4), mine())
check(x, [0, 1, 10, 11])
dist.reduce_scatter_tensor(x := mine(1), mine())
check(x, [10 + 2 * rank])
dist.all_to_all_single(x := mine(), mine())
check(x, [rank, 10 + rank])
dist.scatter(x := mine(), None if rank else [mine() + 1, mine() + 2], 0)
check(x, [1 + rank, 2 + rank])
dist.gather(mine(1), None if rank else (parts := [mine(1), mine(1)]), 0)
assert rank or torch.cat(parts).tolist() == [0, 10]
x = mine()
dist.recv(x, 0) if rank else dist.send(x, 1)
check(x, [0, 1])
dist.all_gather_object(objects := [None, None], {"rank": rank})
assert objects == [{"rank": 0}, {"rank": 1}]
dist.all_reduce(x := mine().to_sparse(), group=group)
check(x.to_dense(), [10, 12])
dist.barrier()

nn = torch.nn
for way in ("plain", "bucket views", "hook", "sharded"):
    torch.manual_seed(0)
    alone = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
    batch = torch.randn(2, 5, 3)
    model = copy.deepcopy(alone).to("mpsx")
    if way == "sharded":
        fully_shard(model)
    else:
        model[0].weight.data += rank
        as_view = way == "bucket views"
        model = nn.parallel.DistributedDataParallel(model, [rank], gradient_as_bucket_view=as_view)
    if way == "hook":
        model.register_comm_hook(None, allreduce_hook)
    for net, rows in ((alone, batch), (model, batch[rank])):
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            net(rows).square().mean().backward()
            optimizer.step()
    weights = [p.full_tensor() if way == "sharded" else p for p in model.parameters()]
    torch.testing.assert_close([p.cpu() for p in weights], list(alone.parameters()))
dist.destroy_process_group()
print("done")
"""

WRITTEN_FOR_CUDA = """
import os, torch
from torch.distributed import all_reduce, destroy_process_group, init_process_group

rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(rank)
init_process_group("nccl", device_id=torch.device(f"cuda:{rank}"))
model = torch.nn.Linear(1, 1).to(rank)
model = torch.nn.parallel.DistributedDataParallel(model, device_ids=[rank])
model(torch.full((1,), 2.0 + 2 * rank, device=f"cuda:{rank}")).backward()
print(f"{model.module.weight.grad.item()} on {model.module.weight.device.type}")
destroy_process_group()
"""


def torchrun(tmp_path, source, *launcher):
    (tmp_path / "worker.py").write_text(source)
    command = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    command += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", tmp_path / "worker.py"]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    return run_python(None, *launcher, *command, GLOO_SOCKET_IFNAME=loopback).stdout


def test_collectives_ddp_and_fsdp(tmp_path):
    assert torchrun(tmp_path, COLLECTIVES).count("done") == 2


def test_a_script_written_for_nccl_under_the_launcher(tmp_path):
    assert torchrun(tmp_path, WRITTEN_FOR_CUDA, "-m", "torch_mpsx", "run").count("3.0 on mpsx") == 2
