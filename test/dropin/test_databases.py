"""PyTorch's module_db and optim_db, on mpsx against the CPU."""

import copy
import itertools
import os

import pytest
import torch
from torch.testing._internal.common_modules import module_db
from torch.testing._internal.common_optimizers import optim_db
from torch.utils._pytree import tree_leaves, tree_map_only
from training import assert_alike

from torch_mpsx import _C

# For each module and mode. MPSX_ALL_SAMPLES=1 takes them all.
SAMPLES = None if os.environ.get("MPSX_ALL_SAMPLES") else 4

pytestmark = pytest.mark.filterwarnings("ignore")


def uneven_sum(tensor):
    return (tensor.flatten() * (torch.arange(tensor.numel(), device=tensor.device) % 3 + 1)).sum()


def run_module(module, args, kwargs):
    results = [x for x in tree_leaves(module(*args, **kwargs)) if isinstance(x, torch.Tensor)]
    given = [x for x in tree_leaves([args, kwargs]) if isinstance(x, torch.Tensor)]
    leaves = [x for x in [*given, *module.parameters()] if x.requires_grad]
    losses = [uneven_sum(result) for result in results if result.requires_grad]
    grads = torch.autograd.grad(losses, leaves, allow_unused=True) if losses else []
    return results, [grad for grad in grads if grad is not None], list(module.buffers())


@pytest.mark.parametrize("entry", module_db, ids=lambda entry: entry.formatted_name)
def test_module(entry):
    for training, dtype in itertools.product([True, False], [torch.float32, torch.float64]):
        if training and _C.base_type() != "cpu" and entry.train_and_eval_differ:
            continue  # A GPU's dropout draws other numbers.
        torch.manual_seed(0)
        samples = entry.module_inputs_func(entry, "cpu", dtype, True, training)
        for sample in itertools.islice(samples, SAMPLES):
            made, called = sample.constructor_input, sample.forward_input
            module = entry.module_cls(*made.args, **made.kwargs).to(dtype).train(training)
            inputs = tree_map_only(
                torch.Tensor,
                lambda x: x.detach().requires_grad_(x.requires_grad),
                (called.args, called.kwargs),
            )
            assert_alike(run_module, module, *inputs, equal_nan=True)


@pytest.mark.parametrize("entry", optim_db, ids=lambda entry: entry.name)
def test_optimizer(entry):
    def train(model, batch, options):
        parameters = [model.weight] if entry.name == "Muon" else list(model.parameters())
        optimizer = entry.optim_cls(parameters, **options)

        def closure():
            optimizer.zero_grad()
            # With no optimum to find, a line search is chaotic.
            loss = (model(batch) - 1).square().mean() * (-1 if options.get("maximize") else 1)
            loss.backward()
            for parameter in parameters if entry.only_supports_sparse_grads else []:
                parameter.grad = parameter.grad.to_sparse()
            return loss

        for _ in range(3):
            optimizer.step(closure)
            optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
        return parameters

    torch.manual_seed(0)
    model, batch = torch.nn.Linear(4, 3).double(), torch.randn(9, 4).double()
    ways = [{way: True} for way in entry.supported_impls if way in ("foreach", "fused")]
    if "cpu" not in entry.supports_fused_on:
        ways = [way for way in ways if "fused" not in way]
    for sample, way in itertools.product(entry.optim_inputs_func("cpu"), [{}, *ways]):
        options = sample.kwargs | way
        if way.get("foreach") and any(map(torch.is_tensor, tree_leaves(options))):
            continue  # torch refuses tensor hyperparameters there, on every device.
        assert_alike(lambda *inputs, options=options: train(*inputs, options), model, batch)
