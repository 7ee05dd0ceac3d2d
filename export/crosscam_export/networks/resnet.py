"""The ResNet that ABD-Net, SCSN and SSAN share, and the small layers that they put on it."""

from collections.abc import Mapping
from typing import Literal

from pydantic import PositiveInt
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock, Bottleneck
from torchvision.models.resnet import ResNet as ClassifyingResNet

from crosscam_export.networks.base import Settings

_LAYOUTS = {
    "resnet18": (BasicBlock, (2, 2, 2, 2)),
    "resnet34": (BasicBlock, (3, 4, 6, 3)),
    "resnet50": (Bottleneck, (3, 4, 6, 3)),
}


class ResNetSettings(Settings):
    resnet: Literal["resnet18", "resnet34", "resnet50"] = "resnet50"
    last_stage_blocks: PositiveInt | None = None
    """The last stage holds most of the weights, so fewer blocks there make a much smaller file."""


class ResNet(nn.Module):
    """The stem and four stages, under torchvision's names."""

    def __init__(self, settings: ResNetSettings, stage3_stride: int = 2, stage4_stride: int = 2) -> None:
        super().__init__()
        block, depths = _LAYOUTS[settings.resnet]
        whole = ClassifyingResNet(
            block, [*depths[:3], settings.last_stage_blocks or depths[3]], num_classes=1
        )
        self.conv1, self.bn1, self.maxpool = whole.conv1, whole.bn1, whole.maxpool
        self.layer1, self.layer2 = whole.layer1, whole.layer2
        self.layer3, self.layer4 = whole.layer3, whole.layer4
        self.widths = [width * block.expansion for width in (64, 128, 256, 512)]
        for stage, stride in ((self.layer3, stage3_stride), (self.layer4, stage4_stride)):
            for layer in stage[0].modules():
                if isinstance(layer, nn.Conv2d) and layer.stride == (2, 2):
                    layer.stride = (stride, stride)

    @property
    def stages(self) -> list[nn.Sequential]:
        return [self.layer1, self.layer2, self.layer3, self.layer4]

    def stem(self, images: Tensor) -> Tensor:
        return self.maxpool(self.bn1(self.conv1(images)).relu_())

    def forward(self, images: Tensor) -> Tensor:
        return self.layer4(self.layer3(self.layer2(self.layer1(self.stem(images)))))

    def load_pretrained(self, weights: Mapping[str, Tensor]) -> None:
        wanted = [name for name in self.state_dict() if not name.endswith("num_batches_tracked")]
        self.load_state_dict(self.state_dict() | {name: weights[name] for name in wanted})


def conv(inputs: int, outputs: int, kernel: int = 1, *, bias: bool = False) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=bias)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out")
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def conv_bn_relu(inputs: int, outputs: int, kernel: int = 1) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, kernel), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
