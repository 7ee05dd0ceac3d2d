"""ABD-Net (Chen et al., ICCV 2019): attention, kept diverse by orthogonality penalties.

It follows the authors' released code where that differs from the paper, so that their weights fit.
"""

import copy
from collections.abc import Mapping
from typing import Literal, NamedTuple, Self

import torch
from pydantic import Field, NonNegativeInt, model_validator
from torch import Tensor, nn

from crosscam_export.networks.base import Batch, Network, classifier
from crosscam_export.networks.losses import identity_loss, spectral_gap, triplet_loss
from crosscam_export.networks.precision import Affinity
from crosscam_export.networks.resnet import ResNet, ResNetSettings, conv, conv_bn_relu

STRIPES = 2
FEATURE_PENALTY = 32e-6
SHALLOW_PENALTY_SHARE = 0.01
WEIGHT_PENALTY = 1e-2


class ABDNetSettings(ResNetSettings):
    width: int = Field(1024, ge=16)
    mirror: bool = True
    """Average each test feature with its mirror image's, at twice the cost."""
    frozen_epochs: NonNegativeInt = 10
    feature_penalty_from_epoch: NonNegativeInt = 33
    weight_penalty: Literal["stem", "backbone"] = "stem"
    """The paper says the backbone; its code reaches the stem alone, and the weight was set for that."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.input_hw[0] % 32:
            raise ValueError(f"the input height, {self.input_hw[0]}, must be a multiple of 32")
        return self


class ChannelAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.zeros(1))
        self.affinity = Affinity(-1.0)

    def forward(self, maps: Tensor) -> Tensor:
        channels = maps.flatten(2)
        mixed = (self.affinity(channels, channels) @ channels).view_as(maps)
        return maps + self.gamma.to(maps.dtype) * mixed


class PositionAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.zeros(1))
        self.query = conv(width, width // 8, bias=True)
        self.key = conv(width, width // 8, bias=True)
        self.value = conv(width, width, bias=True)
        self.affinity = Affinity()

    def forward(self, maps: Tensor) -> Tensor:
        weights = self.affinity(self.query(maps).flatten(2).mT, self.key(maps).flatten(2).mT)
        mixed = (self.value(maps).flatten(2) @ weights.mT).view_as(maps)
        return maps + self.gamma.to(maps.dtype) * mixed


class Head(nn.Module):
    def __init__(self, width: int, attention: nn.Module) -> None:
        super().__init__()
        self.narrow = conv_bn_relu(width, width // 2, 3)
        self.attention = attention
        self.refine = conv_bn_relu(width // 2, width // 2, 3)
        self.dropout = nn.Dropout2d(0.1)
        self.widen = conv(width // 2, width, bias=True)

    def forward(self, maps: Tensor) -> Tensor:
        return self.widen(self.dropout(self.refine(self.attention(self.narrow(maps)))))


class Pass(NamedTuple):
    features: list[Tensor]
    """Global, top stripe, bottom stripe."""
    shallow_map: Tensor
    stripe_maps: list[Tensor]
    """For each stripe, the three heads' outputs and their merged map."""


class ABDNet(Network):
    """The backbone's own last stage serves the global branch, and `attentive_stage` the attentive one."""

    settings_type = ABDNetSettings
    settings: ABDNetSettings

    def __init__(self, settings: ABDNetSettings) -> None:
        super().__init__(settings)
        width = settings.width
        self.backbone = ResNet(settings, stage4_stride=1)
        self.attentive_stage = copy.deepcopy(self.backbone.layer4)
        self.shallow_attention = ChannelAttention()
        reduce = classifier(self.backbone.widths[3], width, bias=True, spread=0.01)
        self.global_head = nn.Sequential(reduce, nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.5))
        self.reduction = conv_bn_relu(self.backbone.widths[3], width)
        attentions = (nn.Identity(), ChannelAttention(), PositionAttention(width // 2))
        self.heads = nn.ModuleList(Head(width, attention) for attention in attentions)
        self.merge = nn.Sequential(nn.Dropout2d(0.1), conv(width, width, bias=True))
        self.classifiers = nn.ModuleList(
            classifier(width, settings.classes, bias=True, spread=0.01) for _ in range(1 + STRIPES)
        )
        self._penalise_weights = self._penalise_features = False

    def single_pass(self, images: Tensor) -> Pass:
        backbone = self.backbone
        shallow = self.shallow_attention(backbone.layer1(backbone.stem(images)))
        shared = backbone.layer3(backbone.layer2(shallow))
        features = [self.global_head(backbone.layer4(shared).mean((2, 3)))]
        stripe_maps = []
        for stripe in self.reduction(self.attentive_stage(shared)).chunk(STRIPES, 2):
            plain, by_channel, by_position = (head(stripe) for head in self.heads)
            merged = self.merge(plain + by_channel + by_position)
            stripe_maps += [plain, by_channel, by_position, merged]
            features.append(merged.mean((2, 3)))
        return Pass(features, shallow, stripe_maps)

    def forward(self, images: Tensor, camera: Tensor, view: Tensor) -> Tensor:
        if not self.settings.mirror:
            return torch.cat(self.single_pass(images).features, 1)
        both = torch.stack([images, images.flip(3)], 1).flatten(0, 1)
        return torch.cat(self.single_pass(both).features, 1).unflatten(0, (-1, 2)).mean(1)

    def training_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        result = self.single_pass(batch.images)
        losses = [
            identity_loss(classify(feature), batch.identity, 0.1)
            + 0.1 * triplet_loss(feature, batch.identity, margin=1.2)
            for classify, feature in zip(self.classifiers, result.features, strict=True)
        ]
        loss = torch.stack(losses).mean()
        if self._penalise_weights:
            loss = loss + self.weight_penalty()
        if self._penalise_features:
            loss = loss + feature_penalty(result.shallow_map, result.stripe_maps)
        return loss, torch.cat(result.features, 1)

    def weight_penalty(self) -> Tensor:
        everywhere = self.settings.weight_penalty == "backbone"
        layers = (
            [*self.backbone.modules(), *self.attentive_stage.modules()]
            if everywhere
            else [self.backbone.conv1]
        )
        kernels = [layer.weight.flatten(1) for layer in layers if isinstance(layer, nn.Conv2d)]
        return WEIGHT_PENALTY * torch.cat([spectral_gap(k, torch.rand_like) for k in kernels]).square().sum()

    def start_epoch(self, epoch: int) -> int:
        self.train()
        thawed = epoch >= self.settings.frozen_epochs
        for pretrained in (self.backbone, self.attentive_stage):
            pretrained.train(thawed).requires_grad_(thawed)
        self._penalise_weights = thawed
        self._penalise_features = thawed and epoch >= self.settings.feature_penalty_from_epoch
        return self._penalise_weights + self._penalise_features

    def load_backbone(self, weights: Mapping[str, Tensor]) -> None:
        self.backbone.load_pretrained(weights)
        self.attentive_stage.load_state_dict(self.backbone.layer4.state_dict())

    def depth_in_backbone(self, parameter: str) -> int:
        return int(parameter.startswith(("backbone.", "attentive_stage.")))


def feature_penalty(shallow_map: Tensor, stripe_maps: list[Tensor]) -> Tensor:
    shallow, *deep = (
        spectral_gap(maps.flatten(2), torch.randn_like).mean() for maps in (shallow_map, *stripe_maps)
    )
    return FEATURE_PENALTY * (SHALLOW_PENALTY_SHARE * shallow + torch.stack(deep).sum() / STRIPES)
