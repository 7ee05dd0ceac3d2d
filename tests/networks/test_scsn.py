"""SCSN has no published weights to compare with, so these properties stand in for a parity test."""

import pytest
import torch

from crosscam_export.models import build_network
from crosscam_export.networks import Batch
from crosscam_export.networks.scsn import StripeChoice
from tests.small_networks import build_small


@pytest.fixture
def network():
    return build_small("scsn", classes=2)


def test_each_stage_suppresses_one_more_stripe_and_gives_it_no_weight(network):
    kept = torch.ones(6, 4)
    for count, stage in enumerate(network.extract(torch.randn(6, 3, 64, 32)), 1):
        torch.testing.assert_close(stage.weights.sum(1), torch.ones(6))
        assert (stage.weights[kept == 0] == 0).all()
        assert ((stage.kept == 0).sum(1) == count).all()
        assert (stage.kept[torch.arange(6), stage.weights.argmax(1)] == 0).all()
        kept = stage.kept


def test_a_stage_pools_the_boosted_map(network):
    maps, kept = torch.rand(2, 512, 8, 2), torch.tensor([[1.0, 0, 1, 1], [1, 1, 1, 0]])
    for stage, pool in zip(network.eval().cascade, (torch.mean, torch.amax), strict=False):
        result = stage(maps, kept)
        by_row = (kept * (1 + result.weights)).repeat_interleave(2, 1)[:, None, :, None]
        torch.testing.assert_close(result.feature, stage.reduce(pool(maps * by_row, (2, 3))))


def test_a_tie_goes_to_the_first_stripe_still_kept():
    _, kept = StripeChoice()(torch.zeros(1, 4, 3), torch.tensor([[0.0, 1, 1, 1]]))
    assert kept.tolist() == [[0, 0, 1, 1]]


def test_without_its_link_dual_attention_is_channel_then_spatial(network):
    attention, maps = network.attention[1], torch.randn(2, 64, 8, 4)
    by_channel = attention.channel(maps.mean((2, 3))) + attention.channel(maps.amax((2, 3)))
    scaled = maps * by_channel.sigmoid()[:, :, None, None]
    plain = scaled * attention.spatial(torch.stack([scaled.mean(1), scaled.amax(1)], 1)).sigmoid()
    previous = torch.rand(2, 1, 8, 4)
    assert not torch.allclose(attention(maps, previous)[0], plain)
    attention.beta.data.zero_()
    torch.testing.assert_close(attention(maps, previous)[0], plain)


def test_fusion_starts_as_the_identity(network):
    *low, high = network.stage_maps(torch.randn(2, 3, 64, 32))
    torch.testing.assert_close(network.fusion(low, high), high)


def test_every_descriptor_learns(network):
    pairs = torch.tensor([0, 0, 1, 1])
    network.training_loss(Batch(torch.randn(4, 3, 64, 32), pairs, pairs, pairs, pairs))[0].backward()
    assert all(stage.descriptor[0].weight.grad.abs().sum() > 0 for stage in network.cascade)


def test_full_size():
    with torch.device("meta"):
        assert sum(p.numel() for p in build_network("scsn", {}, "test").parameters()) == 33_246_834
