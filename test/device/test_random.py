import copy
import pickle

import pytest
import torch
from helpers import assert_same

from torch_mpsx import _C


def draw(generator=None):
    return torch.rand(5, device="mpsx", generator=generator).tolist()


@pytest.mark.parametrize("seed", [torch.manual_seed, torch.mpsx.manual_seed_all])
def test_a_seed_gives_the_base_s_numbers(seed):
    def sample(device):
        seed(7)
        ones = torch.ones(40, device=device)
        return [torch.randn_like(ones), torch.randperm(9, device=device), ones.multinomial(3)]

    for ours, theirs in zip(sample("mpsx"), sample(_C.base_type()), strict=True):
        assert_same(ours, theirs.cpu())
    assert torch.mpsx.initial_seed() == 7


def test_a_generator_has_its_own_state():
    generator = torch.Generator("mpsx").manual_seed(3)
    assert (generator.device, generator.initial_seed()) == (torch.device("mpsx:0"), 3)
    default_state, state = torch.mpsx.get_rng_state(), generator.get_state()
    first = draw(generator)
    assert draw(generator) != first
    assert draw(generator.set_state(state)) == first
    assert torch.equal(torch.mpsx.get_rng_state(), default_state)


@pytest.mark.parametrize(
    "copier", [copy.deepcopy, torch.Generator.clone_state, lambda g: pickle.loads(pickle.dumps(g))]
)
def test_a_copied_generator_continues_alike(copier):
    generator = torch.Generator("mpsx").manual_seed(3)
    draw(generator)
    assert draw(copier(generator)) == draw(generator)


def test_the_default_state_can_be_saved_and_forked():
    state = torch.mpsx.get_rng_state()
    with torch.random.fork_rng(device_type="mpsx"):
        inside = draw()
    assert draw() == inside != draw()
    torch.mpsx.set_rng_state(state)
    assert draw() == inside


def test_a_generator_of_another_device_is_refused():
    with pytest.raises(RuntimeError, match=r'torch.Generator\("mpsx"\)'):
        draw(torch.Generator())
    with pytest.raises(RuntimeError, match="mpsx and cpu"):
        torch.rand(1, generator=torch.Generator("mpsx"))
