"""The default generators. They are the base's own, so seeding one seeds the other."""

from collections.abc import Iterable

import torch

from torch_mpsx import _C
from torch_mpsx.device.devices import DeviceLike, device_count, index_of, init


def _generator(device: DeviceLike = None) -> torch.Generator:
    init()
    return _C.default_generator(index_of(device))


def get_rng_state(device: DeviceLike = None) -> torch.Tensor:
    return _generator(device).get_state()


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state(new_state: torch.Tensor, device: DeviceLike = None) -> None:
    _generator(device).set_state(new_state)


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def manual_seed(seed: int) -> None:
    _generator().manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    # torch.manual_seed calls this, also in a forked worker, so it must not start a GPU.
    if _C.base_type() == "cuda":
        return torch.cuda.manual_seed_all(seed)
    for index in range(device_count()):
        _generator(index).manual_seed(int(seed))


def seed() -> None:
    _generator().seed()


def seed_all() -> None:
    manual_seed_all(_generator().seed())


def initial_seed() -> int:
    return _generator().initial_seed()
