import importlib.util

import pytest

from crosscam.backends import open_backend
from crosscam.engines.toolchain import gpu_name, tensorrt_package

ON_GPU = [pytest.param(f"{name}-gpu", marks=pytest.mark.gpu) for name in ("tensorrt", "torch", "onnxruntime")]


@pytest.fixture(scope="session", params=["openvino", "onnxruntime", "torch", *ON_GPU])
def backend(request):
    """Each backend. With no GPU, the torch backend's code runs on CPU tensors."""
    name = request.param.removesuffix("-gpu")
    wants_gpu = name != request.param
    if wants_gpu and not gpu_name():
        pytest.skip("no NVIDIA GPU")
    if not (tensorrt_package() if name == "tensorrt" else importlib.util.find_spec(name)):
        pytest.skip(f"{name} is not installed")
    if name == "torch" and not gpu_name():
        from crosscam.backends.torch import TorchBackend

        return TorchBackend()
    backend = open_backend(name)
    if wants_gpu != bool(gpu_name() and gpu_name() in backend.description):
        pytest.skip(f"this machine has {backend.description}")
    return backend


@pytest.fixture(scope="session")
def small_detr(tmp_path_factory):
    """An untrained DETR's folder, model and processor."""
    import torch
    import transformers

    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, layer_type="basic", out_indices=[4]
    )
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    config = transformers.DetrConfig(
        backbone_config=backbone,
        d_model=16,
        num_queries=3,
        init_std=0.1,
        id2label={0: "Pedestrian", 1: "van"},
        **{f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()},
    )
    parts = (
        transformers.DetrForObjectDetection(config).eval().requires_grad_(False),
        transformers.DetrImageProcessor(),
    )
    folder = tmp_path_factory.mktemp("detr")
    for part in parts:
        part.save_pretrained(folder)
    return folder, *parts
