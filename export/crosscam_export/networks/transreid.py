"""TransReID (He et al., ICCV 2021): a transformer with overlapping patches, SIE and a jigsaw branch."""

from collections.abc import Mapping
from typing import Self

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from crosscam_export.networks.base import Batch, Network, Settings, classifier, neck
from crosscam_export.networks.losses import identity_loss, triplet_loss
from crosscam_export.networks.stripes import StripeHead, StripeSettings
from crosscam_export.networks.vit import NORM_EPSILON, Block, rename_hub_weights, resize_positions

JIGSAW_GROUPS = 4


class TransReIDSettings(Settings):
    input_hw: tuple[PositiveInt, PositiveInt] = (256, 128)
    patch: PositiveInt = 16
    stride: PositiveInt = 16
    width: PositiveInt = 768
    depth: PositiveInt = 12
    heads: PositiveInt = 12
    mlp_width: PositiveInt = 3072
    qkv_bias: bool = True
    attention_scale: PositiveFloat | None = None
    layer_scale: bool = False
    """DINOv2's blocks have a gain on each residual."""
    cameras: NonNegativeInt = 0
    views: NonNegativeInt = 0
    """The size of the SIE table. Training takes both from the data, as the recipe's `sie` asks."""
    sie_weight: float = 3.0
    jpm: bool = False
    jpm_shift: PositiveInt = 5
    stripes: StripeSettings | None = None
    """The feature then comes from the patch tokens, and not from the class token."""
    feature_after_neck: bool = False
    drop_path: float = Field(0.1, ge=0, lt=1)
    label_smoothing: float = Field(0.0, ge=0, lt=1)

    @property
    def grid_hw(self) -> tuple[int, int]:
        rows, columns = ((side - self.patch) // self.stride + 1 for side in self.input_hw)
        return rows, columns

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads {self.heads}")
        if min(self.grid_hw) < 2:
            raise ValueError(f"input_hw {self.input_hw} must hold at least two patches each way")
        if stripes := self.stripes:
            if self.jpm or self.feature_after_neck:
                raise ValueError("stripes go with neither jpm nor feature_after_neck; remove those")
            if max(stripes.blocks) != self.depth or stripes.width > self.width:
                raise ValueError(f"stripes must end at block {self.depth}, and be at most {self.width} wide")
        return self


class SideInformation(nn.Module):
    """SIE: a vector for each camera and view. An unknown camera or view gets the mean over that axis."""

    def __init__(self, cameras: int, views: int, width: int) -> None:
        super().__init__()
        self.cameras, self.views = cameras, views
        self.table = nn.Parameter(0.02 * torch.randn(max(cameras, 1), max(views, 1), width))

    def forward(self, camera: Tensor, view: Tensor) -> Tensor:
        table = torch.cat([self.table.mean(0, keepdim=True), self.table], 0)
        table = torch.cat([table.mean(1, keepdim=True), table], 1)
        row = (camera + 1) * (table.shape[1] if self.cameras else 0) + (view + 1) * int(self.views > 0)
        return table.flatten(0, 1).index_select(0, row)[:, None]


def jigsaw_groups(patches: int, shift: int) -> Tensor:
    """The tokens of each local branch: the class token, then a quarter of the shifted, shuffled patches."""
    place = torch.arange(patches // JIGSAW_GROUPS * JIGSAW_GROUPS)
    # The authors' code moves one patch fewer than their paper says, and their weights follow the code.
    order = (place % 2 * ((patches + 1) // 2) + place // 2 + shift - 1) % patches
    return nn.functional.pad(order.view(JIGSAW_GROUPS, -1) + 1, (1, 0)).flatten()


class TransReID(Network):
    """With JPM, the last of `blocks` and `norm` are the global branch, and `jigsaw_*` the local one."""

    settings_type = TransReIDSettings
    settings: TransReIDSettings
    jigsaw_tokens: Tensor

    def __init__(self, settings: TransReIDSettings) -> None:
        super().__init__(settings)
        width, patches = settings.width, settings.grid_hw[0] * settings.grid_hw[1]
        self.patches = nn.Conv2d(3, width, settings.patch, settings.stride)
        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.positions = nn.Parameter(0.02 * torch.randn(1, patches + 1, width))
        has_sie = settings.cameras or settings.views
        self.sie = SideInformation(settings.cameras, settings.views, width) if has_sie else None
        self.blocks = nn.ModuleList(self._block(index) for index in range(settings.depth))
        self.norm = nn.LayerNorm(width, NORM_EPSILON)
        if settings.jpm:
            self.jigsaw_block = self._block(settings.depth - 1)
            self.jigsaw_norm = nn.LayerNorm(width, NORM_EPSILON)
            self.register_buffer(
                "jigsaw_tokens", jigsaw_groups(patches, settings.jpm_shift), persistent=False
            )
        self.stripes = settings.stripes and StripeHead(settings.stripes, settings.grid_hw, width)
        if settings.stripes:
            width = settings.stripes.count * settings.stripes.width
        branches = range(1 + JIGSAW_GROUPS * settings.jpm)
        self.necks = nn.ModuleList(neck(width) for _ in branches)
        self.classifiers = nn.ModuleList(classifier(width, settings.classes) for _ in branches)

    def _block(self, index: int) -> Block:
        settings = self.settings
        return Block(
            settings.width,
            settings.heads,
            settings.mlp_width,
            qkv_bias=settings.qkv_bias,
            attention_scale=settings.attention_scale,
            layer_scale=settings.layer_scale,
            drop_rate=settings.drop_path * index / max(settings.depth - 1, 1),
        )

    def _tokens(self, images: Tensor, camera: Tensor, view: Tensor) -> Tensor:
        patches = self.patches(images).flatten(2).mT
        tokens = torch.cat([self.class_token.expand(patches.shape[0], -1, -1), patches], 1) + self.positions
        if self.sie is not None:
            tokens = tokens + self.settings.sie_weight * self.sie(camera, view)
        return tokens

    def stripe_features(self, images: Tensor, camera: Tensor, view: Tensor) -> Tensor:
        """Before their projection."""
        assert self.stripes and self.settings.stripes
        outputs = [self._tokens(images, camera, view)]
        for block in self.blocks:
            outputs.append(block(outputs[-1]))
        return self.stripes.pool([outputs[number] for number in self.settings.stripes.blocks])

    def branch_features(self, images: Tensor, camera: Tensor, view: Tensor) -> list[Tensor]:
        """The global feature, then the local ones, before their necks."""
        if self.stripes:
            return [self.stripes(self.stripe_features(images, camera, view))]
        tokens = self._tokens(images, camera, view)
        *trunk, last = self.blocks
        for block in trunk:
            tokens = block(tokens)
        features = [self.norm(last(tokens, class_token_only=True))[:, 0]]
        if self.settings.jpm:
            groups = tokens.index_select(1, self.jigsaw_tokens).unflatten(1, (JIGSAW_GROUPS, -1))
            local = self.jigsaw_norm(self.jigsaw_block(groups.flatten(0, 1), class_token_only=True))
            features += local.reshape(-1, JIGSAW_GROUPS, self.settings.width).unbind(1)
        return features

    def after_necks(self, features: list[Tensor]) -> list[Tensor]:
        return [layer(feature) for layer, feature in zip(self.necks, features, strict=True)]

    def forward(self, images: Tensor, camera: Tensor, view: Tensor) -> Tensor:
        features = self.branch_features(images, camera, view)
        return _join(self.after_necks(features) if self.settings.feature_after_neck else features)

    def training_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        features = self.branch_features(batch.images, batch.camera, batch.view)
        centred = self.after_necks(features)
        whole, *local = (
            identity_loss(classify(after), batch.identity, self.settings.label_smoothing)
            + triplet_loss(before, batch.identity)
            for classify, before, after in zip(self.classifiers, features, centred, strict=True)
        )
        loss = (whole + torch.stack(local).mean()) / 2 if local else whole
        return loss, _join(centred if self.settings.feature_after_neck else features)

    def load_backbone(self, weights: Mapping[str, Tensor]) -> None:
        """A network shallower than its backbone takes the first blocks."""
        given = rename_hub_weights(weights)
        if "blocks.0.gain1" in given and not self.settings.layer_scale:
            raise ValueError("its blocks have gains, which need `layer_scale: true`")
        given["positions"] = resize_positions(given["positions"], self.settings.grid_hw)
        state = self.state_dict()
        for name in filter(self.depth_in_backbone, state):
            source = name.replace("jigsaw_block", f"blocks.{self.settings.depth - 1}")
            state[name] = given[source.replace("jigsaw_norm", "norm")]
        self.load_state_dict(state)

    def depth_in_backbone(self, parameter: str) -> int:
        module, *rest = parameter.split(".")
        if module == "blocks":
            return self.settings.depth - int(rest[0])
        if module in ("patches", "class_token", "positions"):
            return self.settings.depth + 1
        return int(module in ("norm", "jigsaw_block", "jigsaw_norm"))


def _join(features: list[Tensor]) -> Tensor:
    return torch.cat([features[0], *(local / JIGSAW_GROUPS for local in features[1:])], 1)
