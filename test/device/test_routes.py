import threading

import pytest
import torch
from helpers import mpsx


def test_calls_are_counted_by_route_and_overload():
    values = torch.ones(2, 3, device="mpsx")
    with torch.mpsx.routes() as seen:
        values.T.sum(0)
        values.sum(1).tanh()
        torch.ones(3).sum().tanh()
    values.sum(0)
    assert seen.native == {"aten::sum.dim_IntList": 2}
    assert seen.delegated == {"aten::tanh": 1}
    assert not seen.copied
    assert str(seen).splitlines() == [
        "route        calls  operator",
        "native           2  aten::sum.dim_IntList",
        "delegated        1  aten::tanh",
    ]


def test_blocks_nest_and_survive_errors():
    values = mpsx([1.0])
    with torch.mpsx.routes() as outer:
        with pytest.raises(KeyError), torch.mpsx.routes() as inner:
            values.nansum()
            raise KeyError
        values.nansum()
    assert (outer.native["aten::nansum"], inner.native["aten::nansum"]) == (2, 1)


def test_every_thread_counts_and_so_does_autograd():
    leaf = mpsx([1.0], requires_grad=True)

    def work():
        for _ in range(50):
            torch.autograd.grad(leaf.tanh(), leaf)

    threads = [threading.Thread(target=work) for _ in range(4)]
    with torch.mpsx.routes() as seen:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert seen.delegated["aten::tanh"] == seen.delegated["aten::tanh_backward"] == 200
