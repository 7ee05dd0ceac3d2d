"""SCSN (Chen et al., CVPR 2020): each stage suppresses what the last found most salient.

A reconstruction from the paper's description. No code or weights were published to check it against, so
every number that the description leaves open is a setting.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from crosscam_export.networks.base import Batch, Network, classifier, neck
from crosscam_export.networks.losses import identity_loss, triplet_loss
from crosscam_export.networks.precision import Affinity, FullPrecision
from crosscam_export.networks.resnet import ResNet, ResNetSettings, conv, conv_bn_relu


class SCSNSettings(ResNetSettings):
    stage3_stride: Literal[1, 2] = 1
    """2 costs a third as much."""
    attention_reduction: int = Field(16, ge=1, le=64)
    attention_kernel: Literal[1, 3, 5, 7, 9] = 7
    fusion_width: PositiveInt = 256
    pyramid: tuple[PositiveInt, ...] = Field((1, 2, 4, 8), min_length=1)
    stages: PositiveInt = 3
    stripes: PositiveInt = 8
    width: PositiveInt = 512
    margin: float = 0.3

    @model_validator(mode="after")
    def _fits(self) -> Self:
        height, width = self.input_hw
        reduction = 8 * self.stage3_stride
        if self.stages > self.stripes:
            raise ValueError("there must be at least as many stripes as stages")
        for grid in self.pyramid:
            if height % (reduction * grid) or width % (reduction * grid):
                raise ValueError(f"pyramid level {grid} needs input sides divisible by {reduction * grid}")
        if height % (reduction * self.stripes):
            raise ValueError(f"{self.stripes} stripes need a height divisible by {reduction * self.stripes}")
        return self


class DualAttention(nn.Module):
    """Channel attention, then spatial attention that builds on the previous block's."""

    def __init__(self, width: int, settings: SCSNSettings, first: bool) -> None:
        super().__init__()
        hidden = width // settings.attention_reduction
        self.channel = nn.Sequential(
            nn.Linear(width, hidden, bias=False), nn.ReLU(), nn.Linear(hidden, width, bias=False)
        )
        self.spatial = nn.Conv2d(
            2, 1, settings.attention_kernel, padding=settings.attention_kernel // 2, bias=False
        )
        self.beta = None if first else nn.Parameter(torch.ones(1))

    def forward(self, maps: Tensor, previous: Tensor | None) -> tuple[Tensor, Tensor]:
        by_channel = (self.channel(maps.mean((2, 3))) + self.channel(maps.amax((2, 3)))).sigmoid()
        maps = maps * by_channel[:, :, None, None]
        logits = self.spatial(torch.stack([maps.mean(1), maps.amax(1)], 1))
        if previous is not None and self.beta is not None:
            logits = logits + self.beta.to(logits.dtype) * previous
        by_position = logits.sigmoid()
        return maps * by_position, by_position


def _residual(block: nn.Module, maps: Tensor) -> Tensor:
    """A ResNet block's residual path, up to its last batch normalisation."""
    layers = dict(block.named_children())
    maps = layers["bn2"](layers["conv2"](layers["bn1"](layers["conv1"](maps)).relu_()))
    return layers["bn3"](layers["conv3"](maps.relu_())) if "conv3" in layers else maps


class Fusion(nn.Module):
    """The last map attends to pyramids pooled from each earlier one."""

    def __init__(self, widths: list[int], settings: SCSNSettings) -> None:
        super().__init__()
        *low, high = widths
        inner, self.pyramid = settings.fusion_width, settings.pyramid
        self.queries = nn.ModuleList(nn.Linear(high, inner, bias=False) for _ in low)
        self.keys = nn.ModuleList(nn.Linear(width, inner, bias=False) for width in low)
        self.values = nn.ModuleList(nn.Linear(width, inner, bias=False) for width in low)
        self.affinity = Affinity(inner**-0.5)
        self.merge = conv(inner * len(low), high)
        self.norm = nn.BatchNorm2d(high)
        nn.init.zeros_(self.norm.weight)

    def _cells(self, maps: Tensor) -> Tensor:
        # Means over reshaped axes, since large pooling kernels are slow on every backend.
        levels = [
            maps.unflatten(3, (grid, -1)).unflatten(2, (grid, -1)).mean((3, 5)).flatten(2)
            for grid in self.pyramid
        ]
        return torch.cat(levels, 2).mT

    def forward(self, low_maps: list[Tensor], high: Tensor) -> Tensor:
        positions = high.flatten(2).mT
        gathered = []
        for maps, query, key, value in zip(low_maps, self.queries, self.keys, self.values, strict=True):
            cells = self._cells(maps)
            gathered.append(self.affinity(query(positions), key(cells)) @ value(cells))
        context = torch.cat(gathered, 2).mT.unflatten(2, high.shape[2:])
        return (high + self.norm(self.merge(context))).relu()


class StripeChoice(FullPrecision):
    """Each stripe's weight, and a mask that drops the most salient of those still kept."""

    def compute(self, *inputs: Tensor) -> Tensor:
        salience, kept = inputs
        scores = salience.mean(2) * kept - 1e4 * (1 - kept)
        index = torch.arange(scores.shape[1], device=scores.device)
        # Backends break ties in different ways, and the ReLU before this step makes ties common.
        chosen = (scores - 1e-6 * index.float()).argmax(1, keepdim=True)
        return torch.stack([scores.softmax(1), kept * (index != chosen).float()])


class Extraction(NamedTuple):
    feature: Tensor
    weights: Tensor
    kept: Tensor
    """1 for each stripe that the next stage still sees."""


class SalientStage(nn.Module):
    def __init__(self, channels: int, settings: SCSNSettings, first: bool) -> None:
        super().__init__()
        self.first, self.stripes = first, settings.stripes
        self.descriptor = conv_bn_relu(channels, 1)
        self.choice = StripeChoice()
        self.reduce = nn.Linear(channels, settings.width, bias=False)

    def forward(self, maps: Tensor, kept: Tensor) -> Extraction:
        stripes = maps.unflatten(2, (self.stripes, -1)) * kept[:, None, :, None, None]
        salience = self.descriptor(stripes.flatten(2, 3))[:, 0].unflatten(1, (self.stripes, -1)).flatten(2)
        weights, still_kept = self.choice(salience, kept).unbind(0)
        # A stripe's boost is one positive number, so pooling each stripe first gives the same result.
        boosted = (stripes.mean((3, 4)) if self.first else stripes.amax((3, 4))) * (1 + weights[:, None])
        return Extraction(
            self.reduce(boosted.mean(2) if self.first else boosted.amax(2)), weights, still_kept
        )


class SCSN(Network):
    settings_type = SCSNSettings
    settings: SCSNSettings

    def __init__(self, settings: SCSNSettings) -> None:
        super().__init__(settings)
        self.backbone = ResNet(settings, settings.stage3_stride, stage4_stride=1)
        widths, stages = self.backbone.widths, range(settings.stages)
        self.attention = nn.ModuleList(
            DualAttention(width, settings, first=index == 0)
            for width, blocks in zip(widths, self.backbone.stages, strict=True)
            for index in range(len(blocks))
        )
        self.fusion = Fusion(widths, settings)
        self.cascade = nn.ModuleList(SalientStage(widths[3], settings, first=stage == 0) for stage in stages)
        self.necks = nn.ModuleList(neck(settings.width) for _ in stages)
        self.classifiers = nn.ModuleList(classifier(settings.width, settings.classes) for _ in stages)

    def stage_maps(self, images: Tensor) -> list[Tensor]:
        maps, outputs, attentions = self.backbone.stem(images), [], iter(self.attention)
        for blocks in self.backbone.stages:
            by_position = None
            for block in blocks:
                residual, by_position = next(attentions)(_residual(block, maps), by_position)
                shortcut = block.downsample(maps) if isinstance(block.downsample, nn.Module) else maps
                maps = functional.relu(residual + shortcut)
            outputs.append(maps)
        return outputs

    def extract(self, images: Tensor) -> list[Extraction]:
        *low_maps, high = self.stage_maps(images)
        fused = self.fusion(low_maps, high)
        kept, extractions = fused.new_ones(fused.shape[0], self.settings.stripes), []
        for stage in self.cascade:
            extractions.append(stage(fused, kept))
            kept = extractions[-1].kept
        return extractions

    def _after_necks(self, extractions: list[Extraction]) -> list[Tensor]:
        return [layer(stage.feature) for layer, stage in zip(self.necks, extractions, strict=True)]

    def forward(self, images: Tensor, camera: Tensor, view: Tensor) -> Tensor:
        return torch.cat(self._after_necks(self.extract(images)), 1)

    def training_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        extractions = self.extract(batch.images)
        centred = self._after_necks(extractions)
        losses = [
            identity_loss(classify(after), batch.identity, 0.1)
            + triplet_loss(stage.feature, batch.identity, self.settings.margin)
            for classify, stage, after in zip(self.classifiers, extractions, centred, strict=True)
        ]
        return torch.stack(losses).sum(), torch.cat(centred, 1)

    def load_backbone(self, weights: Mapping[str, Tensor]) -> None:
        self.backbone.load_pretrained(weights)
