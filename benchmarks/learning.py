"""Shows that each network learns: a small form of each, before and after a short CPU run on Market-1501.

python -m benchmarks.learning MARKET_FOLDER market_attribute.mat OUT
"""

import sys
from pathlib import Path

import yaml

from crosscam_export.datasets import read_dataset
from crosscam_export.models import load_model
from crosscam_export.training.recipe import Recipe
from crosscam_export.training.retrieval import evaluate_model
from crosscam_export.training.train import load_backbone, train, untrained_model

RESNET = {"resnet": "resnet18", "last_stage_blocks": 1, "input_hw": [128, 64]}
DINOV2 = {"patch": 14, "stride": 14, "width": 384, "heads": 6, "mlp_width": 1536, "layer_scale": True}
RECIPES = {
    "transreid": {
        "settings": DINOV2 | {"input_hw": [112, 56], "depth": 12, "jpm": True},
        "sie": ["cameras"],
        "backbone": "facebook/dinov2-small",
        "optimiser": {"rate": 1e-3, "backbone_factor": 0.2, "warmup_epochs": 0.2},
        "epochs": 1,
    },
    "abdnet": {
        "settings": RESNET
        | {"width": 256, "mirror": False, "frozen_epochs": 1, "feature_penalty_from_epoch": 2},
        "epochs": 3,
    },
    "scsn": {"settings": RESNET | {"stage3_stride": 2, "pyramid": [1, 2, 4], "fusion_width": 64}},
    "ssan": {
        "settings": RESNET | {"parts": 4, "width": 128, "relation_width": 64, "word_width": 64},
        "images_per_identity": None,
        "epochs": 1,
    },
}
COMMON = {
    "backbone": "timm/resnet18.tv_in1k",
    "epochs": 2,
    "optimiser": {"rate": 5e-4},
    "augment": {"pad": 5},
}


def main(market: Path, attributes: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    dataset = read_dataset(market, attributes)
    for network, keys in RECIPES.items():
        path, measure = out / f"{network}.yaml", "rank1" if network == "ssan" else "mAP"
        path.write_text(yaml.safe_dump({"network": network} | COMMON | keys))
        recipe = Recipe.read(path)
        untrained = untrained_model(recipe, dataset, path)
        load_backbone(untrained.network.eval(), recipe.backbone)
        before = evaluate_model(untrained, dataset)[measure]
        train(path, market, out / network, attributes, device="cpu")
        after = load_model(out / network / "model.safetensors").card.accuracy[f"{dataset.name} {measure}"]
        print(f"{network}: {measure} {before} untrained, {after} after {recipe.epochs} epochs", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
