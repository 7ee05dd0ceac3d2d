import pytest
import torch
import transformers
from safetensors.torch import load_file

from crosscam_export.networks import NETWORKS
from crosscam_export.networks.stripes import StripeHead, StripeSettings
from crosscam_export.networks.transreid import SideInformation, jigsaw_groups
from tests.small_networks import build_small, features


@pytest.mark.parametrize("architecture", NETWORKS)
def test_a_feature_does_not_depend_on_the_rest_of_its_batch(architecture):
    network, images = build_small(architecture), torch.randn(3, 3, 64, 32)
    torch.testing.assert_close(
        features(network, images)[1:2], features(network, images[1:2]), atol=1e-4, rtol=1e-3
    )


def test_a_sentence_does_not_depend_on_its_padding():
    network, lengths = build_small("ssan").eval(), torch.tensor([3])
    short, padded = torch.tensor([[1, 2, 3]]), torch.tensor([[1, 2, 3, 0, 0, 0]])
    torch.testing.assert_close(network.encode_text(short, lengths), network.encode_text(padded, lengths))


def test_an_unknown_camera_or_view_gets_the_mean_over_that_axis():
    sie = SideInformation(cameras=3, views=2, width=4)
    found = sie(torch.tensor([2, -1, 2, -1]), torch.tensor([1, 1, -1, -1]))[:, 0]
    table = sie.table
    torch.testing.assert_close(
        found, torch.stack([table[2, 1], table[:, 1].mean(0), table[2].mean(0), table.mean((0, 1))])
    )


@pytest.mark.parametrize(
    ("patches", "shift", "first"), [(210, 5, [4, 109, 5, 110]), (441, 8, [7, 228, 8, 229])]
)
def test_jigsaw_order(patches, shift, first):
    assert jigsaw_groups(patches, shift)[:5].tolist() == [0, *(patch + 1 for patch in first)]


@pytest.mark.parametrize("family", ["ViT", "Dinov2"])
def test_a_hub_backbone_gives_the_features_of_its_own_library(family, tmp_path):
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 256}
    config = getattr(transformers, f"{family}Config")(
        **sizes,
        image_size=32,
        patch_size=16,
        layer_norm_eps=1e-6,
        layerscale_value=0.5,
        initializer_range=0.2,
    )
    theirs = getattr(transformers, f"{family}Model")(config).eval()
    theirs.save_pretrained(tmp_path)
    ours = build_small(
        "transreid", input_hw=[32, 32], stride=16, mlp_width=256, layer_scale=family == "Dinov2"
    )
    ours.load_backbone(load_file(tmp_path / "model.safetensors"))
    ours.sie = None
    images = torch.randn(2, 3, 32, 32)
    expected = theirs(images).last_hidden_state[:, 0]
    torch.testing.assert_close(features(ours, images)[:, :64], expected, atol=1e-4, rtol=1e-4)


def test_each_stripe_pools_its_own_rows_and_favours_the_middle():
    head = StripeHead(StripeSettings(count=2, blocks=(1,), width=2), grid_hw=(4, 3), width=2)
    tokens = torch.zeros(2, 1 + 4 * 3, 2)
    tokens[0, 1 + 1, 0] = tokens[1, 1 + 3 * 3, 0] = 1  # The top middle, and the bottom left.
    expected = torch.tensor([[4 / 12, 0], [0, 1 / 12]])
    torch.testing.assert_close(head.pool([tokens])[..., 0], expected, atol=1e-4, rtol=0)


def test_a_backbones_gains_are_never_silently_dropped():
    with pytest.raises(ValueError, match="layer_scale: true"):
        build_small("transreid").load_backbone({"encoder.layer.0.layer_scale1.lambda1": torch.ones(64)})


def test_abdnet_keeps_its_resnet_still_in_the_first_phase():
    network = build_small("abdnet", frozen_epochs=1, feature_penalty_from_epoch=2)
    assert network.start_epoch(0) == 0
    assert not network.backbone.bn1.training
    assert not any(
        p.requires_grad for p in [*network.backbone.parameters(), *network.attentive_stage.parameters()]
    )
    assert network.shallow_attention.gamma.requires_grad
    assert [network.start_epoch(1), network.start_epoch(2)] == [1, 2]
    assert all(p.requires_grad for p in network.parameters())
