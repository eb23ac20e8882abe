import threading

import pytest
import torch
from helpers import assert_same, mpsx
from torch import nn


def test_gradients_of_first_and_second_order():
    def function(a, b):
        return ((a @ b).tanh() / (b.exp().sum(0) + 1)).nansum(1)

    inputs = [torch.randn(3, 3, dtype=torch.float64, device="mpsx").requires_grad_() for _ in "ab"]
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, inputs)


def test_a_graph_may_span_devices():
    leaf = torch.tensor([1.0, 2.0], requires_grad=True)
    scale = torch.tensor(3.0, requires_grad=True)
    ((leaf.to("mpsx") ** 2 * scale).cpu() * leaf).sum().backward()
    assert (leaf.grad.tolist(), scale.grad.item()) == ([9, 36], 9)
    assert leaf.grad.is_cpu
    assert scale.grad.is_cpu


def test_hooks_and_custom_functions_see_mpsx_tensors():
    seen = []

    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * 3

        @staticmethod
        def backward(context, grad):
            seen.append(grad.device.type)
            return grad * 3

    leaf = mpsx([1.0], requires_grad=True)
    leaf.register_hook(lambda grad: seen.append(grad.device.type))
    Triple.apply(leaf).sin().backward()
    assert seen == ["mpsx", "mpsx"]
    assert_same(leaf.grad, 3 * torch.tensor([3.0]).cos(), rtol=1e-6, atol=0)


def test_backward_on_another_thread_than_forward():
    leaf = mpsx([1.0, 2.0], requires_grad=True)
    thread = threading.Thread(target=(leaf * leaf).sum().backward)
    thread.start()
    thread.join()
    assert leaf.grad.tolist() == [2, 4]


def test_moving_a_module_keeps_its_parameters():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    weight = model[1].weight = model[0].weight
    nn.init.eye_(weight)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    model.to("mpsx")
    assert model[0].weight is model[1].weight is weight
    model(mpsx([1.0, 0.0]))[0].backward()
    optimizer.step()
    assert_same(weight.detach(), torch.tensor([[0.0, 0], [0, 1]]))
    model.cpu()
    assert model[0].weight is weight
    assert weight.is_cpu
    assert weight.grad.tolist() == [[2, 0], [0, 0]]


def test_moving_a_module_moves_buffers_and_converts():
    norm = nn.BatchNorm1d(2).mpsx().half()
    assert {tensor.device.type for tensor in norm.state_dict().values()} == {"mpsx"}
    assert norm.running_var.dtype == torch.float16
    empty = nn.Linear(2, 3, device="meta").to_empty(device="mpsx")
    assert empty.weight.is_mpsx


def test_moving_a_module_with_a_sparse_parameter():
    holder = nn.ParameterList([nn.Parameter(torch.eye(2).to_sparse())]).to("mpsx")
    assert_same(holder[0].detach().to_dense(), torch.eye(2))


@pytest.mark.filterwarnings("ignore:Error detected in")
def test_an_error_in_backward_reaches_the_caller():
    leaf = mpsx([0.0], requires_grad=True)
    with torch.autograd.set_detect_anomaly(True), pytest.raises(RuntimeError, match="nan values"):
        (leaf.sqrt() * 0).backward()
