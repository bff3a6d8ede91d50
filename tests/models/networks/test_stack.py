import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from models.architectures import ARCHITECTURES
from models.networks import build
from rainfront.errors import InputError
from tests.model_folders import TINY, tiny_network

each_architecture = pytest.mark.parametrize("architecture", ARCHITECTURES)


def blobs(count):
    """Five frames of a blob that moves east or west; only the past tells which."""
    start = 5 + 2 * torch.rand(2, count, 1, 1, 1)
    moved = torch.arange(-1.0, 4)[:, None, None] * (2 * torch.randint(2, (count, 1, 1, 1)) - 1)
    rows, columns = torch.meshgrid(torch.arange(12), torch.arange(12), indexing="ij")
    return torch.exp(-((rows - start[0]) ** 2 + (columns - start[1] - moved) ** 2) / 5)


@each_architecture
def test_it_learns_a_moving_blob(architecture):
    torch.manual_seed(0)
    network = build(architecture, layers=2, channels=12, patch=3, window=2)
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(100):
        past, future = blobs(8).split([3, 2], 1)
        optimiser.zero_grad()
        (network(past, 2) - future).square().mean().backward()
        optimiser.step()
    past, future = blobs(64).split([3, 2], 1)
    error, held_still = (
        (each - future).square().mean() for each in (network(past, 2), past[:, 2:])
    )
    assert error < 0.2 * held_still


@each_architecture
def test_past_frames_alone_give_a_whole_forecast_on_any_grid_whatever_ran_before(architecture):
    network, past = tiny_network(architecture, patch=4), torch.rand(4, 3, 41, 53)
    first, single, again = (network(batch, 5) for batch in (past, past[2:3], past))
    assert first.shape == (4, 5, 41, 53)
    assert torch.equal(first, again)
    torch.testing.assert_close(single, first[2:3])


@each_architecture
def test_work_grows_with_the_area(architecture):
    def operations(side):
        with FlopCounterMode(display=False) as counter:
            tiny_network(architecture)(torch.zeros(1, 1, side, side), 1)
        return counter.get_total_flops()

    assert operations(32) == 16 * operations(8) > 0


def test_the_zigzag_memory_comes_down_from_the_top_layer():
    network, seen = tiny_network("predrnn", layers=3), []
    for cell in network.cells:
        cell.register_forward_hook(lambda _, given, made: seen.append((given[2][0], made[2][0])))
    network(torch.rand(1, 2, 4, 4), 1)
    given, made = zip(*seen, strict=True)
    assert not given[0].any()
    assert torch.equal(torch.cat(given[1:]), torch.cat(made[:-1]))


def test_an_untrained_guided_network_returns_its_guide():
    past, guide = torch.rand(2, 1, 3, 9, 7)
    assert torch.equal(build("samm-mim", guided=True, **TINY)(past, 3, guide), guide)


def test_scheduled_sampling_feeds_the_truth_where_it_is_asked_for_and_known():
    network = tiny_network("predrnn")
    past, truth = torch.rand(2, 3, 2, 8, 8)
    truth[2] = torch.nan
    sampled = network(
        past, 2, truth=truth, feed_truth=torch.tensor([[True], [False], [True]]).repeat(1, 2)
    )
    told = network(torch.cat([past, truth[:, :1]], 1)[:1], 1)
    torch.testing.assert_close(sampled[:1, 1:], told)
    torch.testing.assert_close(sampled[1:], network(past[1:], 2))


def test_an_unknown_architecture_is_answered_with_the_known_ones():
    with pytest.raises(InputError, match=r"'lstm'.*convlstm, predrnn"):
        build("lstm")
