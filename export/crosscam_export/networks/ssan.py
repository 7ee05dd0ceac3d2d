"""SSAN (Ding et al., arXiv 2107.12666): sentences and pictures of people in one space, part by part.

It follows the authors' released code where that differs from the paper, so that their weights fit.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from crosscam_export.networks.base import Batch, Network, classifier
from crosscam_export.networks.losses import contrastive_loss, cosines, identity_loss, ranking_loss
from crosscam_export.networks.precision import UnitLength, without_autocast
from crosscam_export.networks.resnet import ResNet, ResNetSettings

MARGIN = 0.2
LEVEL_WEIGHTS = (1.0, 0.5, 0.5)
EXCLUDED = -1e4
"""Below any real score, and still finite in FP16."""


class SSANSettings(ResNetSettings):
    parts: int = Field(6, ge=2)
    width: PositiveInt = 1024
    relation_width: PositiveInt = 512
    word_rows: PositiveInt = 5000
    """Of each word table, with row 0 for padding."""
    word_width: PositiveInt = 512
    max_words: PositiveInt = 100
    adaptive_margin_from_epoch: NonNegativeInt = 5
    identity_weight: NonNegativeFloat = 1.0
    contrastive_weight: NonNegativeFloat = 0.0
    """Not in the paper: a softmax over the batch, which helps where captions say little."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.input_hw[0] % (32 * self.parts):
            raise ValueError(f"{self.parts} parts need an input height divisible by {32 * self.parts}")
        return self


class Levels(NamedTuple):
    """One description at three levels, each (batch, parts, width). The whole counts as a single part."""

    whole: Tensor
    parts: Tensor
    relations: Tensor


class PartLinear(nn.Module):
    """A linear map of its own for each part."""

    def __init__(self, parts: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(parts, outputs, inputs) * (2 / outputs) ** 0.5)

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors.transpose(0, 1) @ self.weight.mT).transpose(0, 1)


def _leaky(vectors: Tensor) -> Tensor:
    return functional.leaky_relu(vectors, 0.25)


class SharedHeads(nn.Module):
    """The projections that pictures and sentences share, with non-local attention between the parts."""

    own_part: Tensor

    def __init__(self, channels: int, settings: SSANSettings) -> None:
        super().__init__()
        parts, width, inner = settings.parts, settings.width, settings.relation_width
        self.whole = PartLinear(1, channels, width)
        self.part = PartLinear(parts, channels, width)
        self.key = PartLinear(parts, width, inner)
        self.query = PartLinear(parts, width, inner)
        self.expand = PartLinear(parts, inner, width)
        self.expand_norm = nn.BatchNorm1d(parts * width)
        self.relation = PartLinear(parts, width, inner)
        self.unit = UnitLength()
        self.register_buffer("own_part", EXCLUDED * torch.eye(parts), persistent=False)

    def forward(self, whole: Tensor, by_part: Tensor) -> Levels:
        parts = _leaky(self.part(by_part))
        keys, queries = self.unit(_leaky(self.key(parts))), self.unit(_leaky(self.query(parts)))
        context = (queries @ keys.mT + self.own_part).softmax(2) @ keys
        expanded = _leaky(self.expand_norm(self.expand(context).flatten(1))).view_as(parts)
        return Levels(self.whole(whole[:, None]), parts, self.relation(parts + expanded))


class TextEncoder(nn.Module):
    def __init__(self, channels: int, settings: SSANSettings) -> None:
        super().__init__()
        self.max_words = settings.max_words
        self.whole_words = nn.Embedding(settings.word_rows, settings.word_width, padding_idx=0)
        self.part_words = nn.Embedding(settings.word_rows, settings.word_width, padding_idx=0)
        self.dropout = nn.Dropout(0.3)
        self.lstm = nn.LSTM(settings.word_width, channels, bias=False, batch_first=True, bidirectional=True)
        self.word_attention = nn.Linear(channels, settings.parts, bias=False)

    def forward(self, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        real = (torch.arange(tokens.shape[1], device=tokens.device) < lengths[:, None])[:, :, None]
        # With no biases, zero padding leaves the LSTM's state at zero, so no packed sequences are needed.
        words = self.dropout(torch.stack([self.whole_words(tokens), self.part_words(tokens)]) * real)
        with without_autocast(words):
            both_ways = self.lstm(words.flatten(0, 1))[0]
        for_whole, for_parts = both_ways.unflatten(2, (2, -1)).mean(2).unflatten(0, (2, -1)).unbind(0)
        # The authors' maximum takes in their zero padding, which only a text of the full length lacks.
        whole = for_whole.masked_fill(~real, EXCLUDED).amax(1)
        whole = torch.where(lengths[:, None] < self.max_words, whole.relu(), whole)
        weighted = self.word_attention(for_parts).sigmoid()[:, :, :, None] * for_parts[:, :, None]
        return whole, weighted.masked_fill(~real[:, :, :, None], EXCLUDED).amax(1)


class SSAN(Network):
    """The dot product of a picture's vector and a sentence's is the mean of their three levels' cosines."""

    settings_type = SSANSettings
    settings: SSANSettings

    def __init__(self, settings: SSANSettings) -> None:
        super().__init__(settings)
        self.backbone = ResNet(settings)
        self.text = TextEncoder(self.backbone.widths[3], settings)
        self.heads = SharedHeads(self.backbone.widths[3], settings)
        self.unit = UnitLength()
        widths = [settings.width] * (1 + settings.parts) + [settings.relation_width] * settings.parts
        self.classifiers = nn.ModuleList(classifier(width, settings.classes, bias=True) for width in widths)
        self._adapt_margin = False

    def image_levels(self, images: Tensor) -> Levels:
        by_part = self.backbone(images).unflatten(2, (self.settings.parts, -1)).amax((3, 4)).mT
        return self.heads(by_part.amax(1), by_part)

    def text_levels(self, tokens: Tensor, lengths: Tensor) -> Levels:
        return self.heads(*self.text(tokens, lengths))

    def _join(self, levels: Levels) -> Tensor:
        return torch.cat([self.unit(level.flatten(1)) for level in levels], 1) * len(levels) ** -0.5

    def forward(self, images: Tensor, camera: Tensor, view: Tensor) -> Tensor:
        return self._join(self.image_levels(images))

    def encode_text(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        return self._join(self.text_levels(tokens, lengths))

    def training_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        pictures = self.image_levels(batch.images)
        captions, weak_captions = (self.text_levels(t, (t > 0).sum(1)) for t in batch.tokens.unbind(1))
        classifiers, losses = iter(self.classifiers), []
        for weight, picture, caption, weak in zip(
            LEVEL_WEIGHTS, pictures, captions, weak_captions, strict=True
        ):
            # One mean over pictures and captions together is half the sum of their two means.
            named = [
                2 * identity_loss(next(classifiers)(part), batch.identity.repeat(2))
                for part in torch.cat([picture, caption]).unbind(1)
            ]
            similarity = cosines(picture, caption)
            ranking = compound_ranking_loss(
                similarity, cosines(picture, weak), batch.identity, self._adapt_margin
            )
            ranking = ranking + self.settings.contrastive_weight * contrastive_loss(
                similarity, batch.identity
            )
            losses.append(weight * (self.settings.identity_weight * torch.stack(named).mean() + ranking))
        return torch.stack(losses).sum(), self._join(pictures)

    def start_epoch(self, epoch: int) -> int:
        self.train()
        self._adapt_margin = epoch >= self.settings.adaptive_margin_from_epoch
        return int(self._adapt_margin)

    def load_backbone(self, weights: Mapping[str, Tensor]) -> None:
        self.backbone.load_pretrained(weights)


def compound_ranking_loss(strong: Tensor, weak: Tensor, identity: Tensor, adapt_margin: bool) -> Tensor:
    """Rank each picture's own caption first, and more gently that of another picture of the person."""
    margin = torch.full_like(strong.diagonal(), MARGIN)
    weak_margin = margin / 2
    if adapt_margin:
        fit = (weak.diagonal().abs() / strong.diagonal().abs().clamp(min=1e-8)).clamp(max=1).detach()
        weak_margin = weak_margin * (1 + fit)
        # No negative is semi-hard within a margin of zero, which leaves a poorly fitting caption out.
        weak_margin = weak_margin * (weak_margin >= 0.8 * MARGIN)
    return ranking_loss(strong, identity, margin) + 0.1 * ranking_loss(weak, identity, weak_margin)
