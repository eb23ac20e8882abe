"""Runs one piece of work on mpsx and on the CPU, and compares all that it gives."""

import copy

import torch
from torch.utils._pytree import tree_leaves, tree_map_only


def assert_alike(work, *inputs, rtol=1e-4, atol=1e-5, equal_nan=False):
    """`work` takes copies of the modules and tensors in `inputs`. Returns its routes on mpsx."""

    def run(device):
        moved = tree_map_only(
            (torch.Tensor, torch.nn.Module), lambda x: copy.deepcopy(x).to(device), inputs
        )
        torch.manual_seed(0)
        return tree_leaves(work(*moved))

    with torch.mpsx.routes() as seen:
        got = run("mpsx")
    assert got
    assert {x.device.type for x in got} == {"mpsx"}
    torch.testing.assert_close(
        got, run("cpu"), rtol=rtol, atol=atol, equal_nan=equal_nan, check_device=False
    )
    return seen


def with_gradients(results, *sources):
    """The results, and the gradients of an uneven sum of them for these modules and tensors."""
    leaves = [
        leaf
        for source in sources
        for leaf in (source.parameters() if isinstance(source, torch.nn.Module) else [source])
    ]
    loss = sum(result.float().sin().sum() for result in tree_leaves(results))
    return results, torch.autograd.grad(loss, leaves)
