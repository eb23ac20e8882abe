"""Operators with no native kernel run the base's, on the same memory."""

import gc

import pytest
import torch
import torch.nn.functional as F
from helpers import assert_same, mpsx

from torch_mpsx import _C

BASE = _C.base_type()
library = torch.library.Library("mpsx_test", "DEF")
kept = []


def define(schema, **kernels):
    """As another library would: after the device has started, and knowing nothing of it."""
    name = library.define(schema)
    for key, kernel in kernels.items():
        library.impl(name, kernel, BASE.upper() if key == "base" else key)
    return getattr(torch.ops.mpsx_test, name)


def test_the_kernel_sees_the_same_memory_on_the_base():
    look = define(
        "look(Tensor x) -> (int, str, int[])",
        base=lambda x: (x.data_ptr(), x.device.type, x.stride()),
    )
    values = torch.ones(4, 6, device="mpsx")[1:, ::2]
    assert look(values) == (values.data_ptr(), BASE, [6, 2])


def test_the_kernel_sees_which_inputs_require_grad():
    ask = define("ask(Tensor x) -> bool", base=lambda x: x.requires_grad)
    assert (ask(mpsx(1.0, requires_grad=True)), ask(mpsx(1.0))) == (True, False)


def test_a_kernel_may_keep_its_input():
    keep = define("keep(Tensor x) -> ()", base=kept.append)
    keep(torch.full((1000,), 3.0, device="mpsx"))
    gc.collect()
    others = [torch.zeros(1000, device="mpsx") for _ in range(8)]
    assert kept.pop().tolist() == [3] * 1000
    assert not any(other.any() for other in others)


def test_a_result_that_the_kernel_keeps_stays_on_the_base():
    constant = torch.ones(2, device=BASE)
    same = define("constant(Tensor x) -> Tensor", base=lambda x: constant)
    assert_same(same(mpsx(0)), torch.ones(2))
    assert constant.device.type == BASE


def test_lists_in_and_out():
    swap = define("swap(Tensor[] xs) -> Tensor[]", base=lambda xs: [x * 2 for x in xs[::-1]])
    results = swap([mpsx(1), mpsx(2)])
    assert [(x.item(), x.device.type) for x in results] == [(4, "mpsx"), (2, "mpsx")]


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("aten::convolution", lambda x: F.conv2d(x, x[:, :, :2, :2])),
        ("aten::tanh", torch.tanh),
        ("aten::native_layer_norm", lambda x: F.layer_norm(x, (4,))),
        ("aten::_softmax", lambda x: x.softmax(1)),
    ],
)
def test_a_composite_kernel_does_not_hide_the_base_s_own(name, call):
    values = torch.randn(2, 3, 4, 4)
    there = mpsx(values)
    with torch.mpsx.routes() as seen:
        got = call(there)
    assert seen.delegated == {name: 1}
    assert_same(got, call(values), rtol=1e-4, atol=1e-4)


def test_conjugate_and_zero_bits_cross():
    values = torch.tensor([[1 + 2j, 3j], [4, 5 - 1j]])
    assert_same(mpsx(values).mH @ mpsx(values), values.mH @ values)
    zeros = torch._efficientzerotensor(2, device="mpsx")
    assert zeros._is_zerotensor()
    assert (zeros + 1).tolist() == zeros.exp().tolist() == [1, 1]


def test_writing_bumps_the_version_that_autograd_checks():
    result = mpsx([1.0], requires_grad=True).exp()
    result.tanh_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.backward()


@pytest.mark.parametrize(
    "call",
    [
        lambda ours, cpu: ours + cpu,
        lambda ours, cpu: cpu * ours,
        lambda ours, cpu: ours @ cpu,
        lambda ours, cpu: torch.maximum(cpu, ours),
        lambda ours, cpu: torch.cat([ours, cpu]),
        lambda ours, cpu: torch.exp(ours, out=cpu),
        lambda ours, cpu: torch.sum(ours, 0, out=cpu[0]),
        lambda ours, cpu: cpu[0, 0].add_(ours[0, 0]),
        lambda ours, cpu: cpu[0, 0].clamp_(min=ours[0, 0]),
        lambda ours, cpu: ours.index_select(0, cpu[0].long()),
        lambda ours, cpu: cpu[ours.long()],
    ],
)
def test_mixing_devices_is_refused(call):
    with pytest.raises(RuntimeError, match=r"same device|on the same|mpsx"):
        call(torch.ones(2, 2, device="mpsx"), torch.ones(2, 2))


def test_what_may_stay_on_the_cpu():
    values = torch.arange(6.0, device="mpsx")
    assert torch.maximum(values, torch.tensor(4.0)).tolist() == [4, 4, 4, 4, 4, 5]
    assert values[torch.tensor([5, 0])].tolist() == [5, 0]
    values[torch.arange(6) > 3] = torch.tensor(9.0)
    assert values.tolist() == [0, 1, 2, 3, 9, 9]
    torch._foreach_addcmul_([values], [values], [values], torch.tensor([2.0]))
    assert values.tolist() == [0, 3, 10, 21, 171, 171]


def test_ctc_targets_and_lengths_may_stay_on_the_cpu():
    scores = torch.randn(6, 2, 4).log_softmax(2)
    rest = torch.tensor([[1, 2], [3, 1]]), torch.tensor([6, 5]), torch.tensor([2, 1])
    assert_same(F.ctc_loss(mpsx(scores), *rest), F.ctc_loss(scores, *rest), rtol=1e-5, atol=1e-5)


def test_a_dtype_with_no_native_kernel_is_delegated():
    eight_bits = mpsx([1.5, 2.0]).to(torch.float8_e4m3fn)
    with torch.mpsx.routes() as seen:
        assert eight_bits[0].item() == 1.5
    assert seen.delegated == {"aten::_local_scalar_dense": 1}
