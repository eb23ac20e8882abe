"""Teaches mpsx to the parts of PyTorch's Python that have a closed list of devices."""

from torch_mpsx._patch import when_imported
from torch_mpsx.compat import distributed, interchange


def install() -> None:
    interchange.install()
    distributed.install()
    when_imported("torch._inductor.compile_fx", _adapt_inductor)


def _adapt_inductor(compile_fx: object) -> None:
    from torch_mpsx.compat import inductor

    inductor.install(compile_fx)
