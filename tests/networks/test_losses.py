"""Each loss against a value worked out from its formula."""

import math

import pytest
import torch
from pytest import approx

from crosscam_export.networks import Batch, abdnet, losses
from crosscam_export.networks.ssan import compound_ranking_loss
from tests.small_networks import build_small

ON_A_LINE = torch.tensor([[0.0], [1.0], [3.0], [7.0]])
PAIRS = torch.tensor([0, 0, 1, 1])
GAPS = [1 - 3, 1 - 2, 4 - 2, 4 - 6]
"""Each anchor's farthest positive less its nearest negative."""


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_identity_loss(smoothing):
    logits = torch.tensor([[math.log(3), 0.0]])
    expected = -(1 - smoothing / 2) * math.log(3 / 4) - smoothing / 2 * math.log(1 / 4)
    assert losses.identity_loss(logits, torch.tensor([0]), smoothing).item() == approx(expected)


def test_soft_triplet_loss():
    expected = sum(math.log(1 + math.exp(gap)) for gap in GAPS) / 4
    assert losses.triplet_loss(ON_A_LINE, PAIRS).item() == approx(expected)


def test_hinge_triplet_loss():
    assert losses.triplet_loss(ON_A_LINE, PAIRS, margin=1.2).item() == approx((0.2 + 3.2) / 4)


def gap_of_diagonal(values):
    """The one-step estimate for a diagonal Gram matrix, probed with ones."""

    def rayleigh(diagonal):
        return sum(value**3 for value in diagonal) / sum(value**2 for value in diagonal)

    largest = rayleigh(values)
    return largest - (rayleigh([value - largest for value in values]) + largest)


def test_spectral_gap():
    rows = torch.diag(torch.tensor([2.0, 1.0]))
    assert losses.spectral_gap(rows, torch.ones_like).item() == approx(gap_of_diagonal([4, 1]))


def test_feature_penalty(monkeypatch):
    monkeypatch.setattr(torch, "randn_like", torch.ones_like)
    maps = torch.diag(torch.tensor([2.0, 1.0])).view(1, 2, 2, 1)
    expected = 1e-6 * 32 * (0.01 * gap_of_diagonal([36, 9]) + 4 * gap_of_diagonal([4, 1]))
    assert abdnet.feature_penalty(3 * maps, [maps] * 8).item() == approx(expected)


def test_weight_penalty(monkeypatch):
    monkeypatch.setattr(torch, "rand_like", torch.ones_like)
    network = build_small("abdnet")
    lengths = torch.linspace(1, 2, 64)
    network.backbone.conv1.weight.data = (torch.eye(64, 147) * lengths[:, None]).view(64, 3, 7, 7)
    expected = 1e-3 * 10 * gap_of_diagonal(lengths.square().tolist()) ** 2
    assert network.weight_penalty().item() == approx(expected, rel=1e-4)


# Only picture 0 has a semi-hard caption (0.75), and only caption 2 a semi-hard picture (0.45).
SIMILARITY = torch.tensor([[0.8, 0.75, 0.45], [0.1, 1.0, 0.6], [0.9, 0.0, 0.5]])
STRONG = (0.2 - 0.8 + 0.75) + (0.2 - 0.5 + 0.45)


def test_ranking_loss_sums_semi_hard_negatives_only():
    margin = torch.full((3,), 0.2)
    assert losses.ranking_loss(SIMILARITY, torch.arange(3), margin).item() == approx(STRONG)
    assert losses.ranking_loss(SIMILARITY, torch.zeros(3), margin).item() == 0


@pytest.mark.parametrize(
    ("adapt_margin", "weak_term"),
    [
        (False, (0.1 - 0.6 + 0.55) + (0.1 - 0.2 + 0.18)),
        (True, 0.1 * (1 + 0.6 / 0.8) - 0.6 + 0.55),  # the second anchor's margin, 0.12, is under the cut-off
    ],
)
def test_compound_ranking_loss(adapt_margin, weak_term):
    weak = torch.tensor([[0.6, 0.55, -1], [-1, 0.2, 0.18], [-1, -1, 0.5]])
    loss = compound_ranking_loss(SIMILARITY, weak, torch.arange(3), adapt_margin)
    assert loss.item() == approx(STRONG + 0.1 * weak_term)


def test_contrastive_loss():
    loss = losses.contrastive_loss(torch.eye(2), torch.arange(2), temperature=0.5)
    assert loss.item() == approx(math.log(1 + math.exp(-2)))


def test_distillation_loss():
    apart, alike = torch.eye(2), torch.ones(2, 5)
    assert losses.distillation_loss(apart, alike).item() == approx(2 / 4)


def batch():
    tokens = torch.randint(1, 4, (4, 2, 5))
    return Batch(torch.randn(4, 3, 64, 32), PAIRS, PAIRS, PAIRS, tokens)


def blind(architecture, **settings):
    """With zeroed classifiers, every identity loss is log(classes)."""
    network = build_small(architecture, classes=2, **settings).eval()
    for parameter in network.classifiers.parameters():
        parameter.data.zero_()
    return network


def test_transreid_weighs_the_global_branch_as_much_as_all_the_local_ones():
    network, data = blind("transreid"), batch()
    whole, *local = (
        losses.triplet_loss(f, PAIRS).item() for f in network.branch_features(data.images, PAIRS, PAIRS)
    )
    assert network.training_loss(data)[0].item() == approx(math.log(2) + whole / 2 + sum(local) / 8)


def test_abdnet_averages_its_three_features():
    network, data = blind("abdnet"), batch()
    triplets = [losses.triplet_loss(f, PAIRS, 1.2).item() for f in network.single_pass(data.images).features]
    assert network.training_loss(data)[0].item() == approx(math.log(2) + 0.1 * sum(triplets) / 3)


def test_scsn_sums_its_stages():
    network, data = blind("scsn"), batch()
    triplets = [losses.triplet_loss(s.feature, PAIRS, 0.3).item() for s in network.extract(data.images)]
    assert network.training_loss(data)[0].item() == approx(3 * math.log(2) + sum(triplets))


def test_ssan_halves_parts_and_relations():
    one_person = batch()._replace(identity=torch.zeros(4, dtype=torch.long))
    assert blind("ssan").training_loss(one_person)[0].item() == approx((1 + 0.5 + 0.5) * 2 * math.log(2))
