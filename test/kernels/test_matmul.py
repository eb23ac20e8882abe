"""float32 products, which are native only on the CPUs where that was measured to be faster."""

import contextlib
from pathlib import Path

import torch
from helpers import assert_same, laid_out, mpsx, natively, small_integers
from hypothesis import given
from hypothesis import strategies as st

IS_NATIVE = (
    "avx512" in torch.mpsx.get_device_name() and "AuthenticAMD" in Path("/proc/cpuinfo").read_text()
)
SIZES = st.sampled_from([12, 13, 16, 17, 47, 48, 49, 64, 65, 257, 385, 800])


def on_its_route(name):
    return natively(name) if IS_NATIVE else contextlib.nullcontext()


@given(st.data(), SIZES, SIZES, SIZES, st.sampled_from(["mm", "addmm", "bmm"]))
def test_any_layout(data, rows, depth, columns, name):
    batch = [3] * (name == "bmm")
    left = data.draw(laid_out(small_integers((*batch, rows, depth), torch.float32)))
    right = data.draw(laid_out(small_integers((*batch, depth, columns), torch.float32, seed=1)))
    operands = [small_integers((columns,), torch.float32)] * (name == "addmm") + [left, right]
    with on_its_route(name):
        got = getattr(torch, name)(*map(mpsx, operands))
    assert_same(got, getattr(torch, name)(*operands))


def test_a_long_sum_is_about_as_accurate_as_the_cpus():
    left, right = torch.rand(2, 24, 50_000, generator=torch.Generator().manual_seed(0))
    with on_its_route("mm"):
        got = mpsx(left) @ mpsx(right).t()
    assert_same(got, (left.double() @ right.double().t()).float(), rtol=1.3e-6, atol=0)


def test_an_infinity_in_one_product_does_not_reach_the_next():
    with on_its_route("mm"):
        assert (
            (torch.full((64, 64), torch.inf, device="mpsx") @ torch.ones(64, 64).mpsx())
            .isinf()
            .all()
        )
        assert_same(
            torch.ones(13, 13).mpsx() @ torch.ones(13, 13).mpsx(), torch.full((13, 13), 13.0)
        )
