"""Each network at a size that a test can afford."""

import torch

from crosscam_export.models import build_network

RESNET = {"resnet": "resnet18", "last_stage_blocks": 1, "input_hw": [64, 32]}
SETTINGS = {
    "transreid": {
        "input_hw": [64, 32],
        "stride": 12,
        "width": 32,
        "depth": 2,
        "heads": 2,
        "mlp_width": 64,
        "jpm": True,
    },
    "abdnet": RESNET | {"width": 32, "frozen_epochs": 1, "feature_penalty_from_epoch": 2},
    "scsn": RESNET | {"stage3_stride": 2, "pyramid": [1, 2], "stripes": 4, "fusion_width": 16, "width": 32},
    "ssan": RESNET | {"parts": 2, "width": 32, "relation_width": 16, "word_width": 16},
}


def small_network(architecture, **settings):
    torch.manual_seed(0)
    return build_network(architecture, SETTINGS[architecture] | settings, "test")
