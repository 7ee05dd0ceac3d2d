"""Fitting a stripe head in closed form, by regularised linear discriminant analysis (LDA) on frozen features.

Each stripe of each identity is a class, so that even a few people give many classes.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from crosscam.core.cards import UNKNOWN
from crosscam.core.errors import InputError
from crosscam_export.datasets import Record
from crosscam_export.models import Model
from crosscam_export.networks import TransReID
from crosscam_export.training.devices import mixed_precision
from crosscam_export.training.images import Normaliser, decode_images, unit_range

SHRINKAGE = 1.0
"""Of the within-class scatter, as a multiple of its mean variance. A site has fewer crops than channels."""
WHITENING_FLOOR = 0.4
"""As a share of the largest variance. A lower one parts look-alikes better, and also amplifies noise."""
MOST_CROPS = 8192
"""Their features are held in memory, so more are thinned out."""
_BATCH = 32


@torch.no_grad()
def fit_stripes(model: Model, records: Sequence[Record], device: torch.device) -> None:
    network = model.network
    assert isinstance(network, TransReID) and network.stripes
    records = records[:: 1 + len(records) // MOST_CROPS]
    labels = torch.tensor([(record.camera, record.identity) for record in records])
    camera, identity = labels.T
    if len(labels.unique(dim=0)) == len(camera.unique()):
        raise InputError("No camera shows two identities, so there is nothing to learn. Run on more footage.")
    head, normalise = network.stripes, Normaliser(model.card, network.settings.input_hw, device)
    images = torch.from_numpy(decode_images([record.path for record in records], normalise.input_hw))
    network.to(device)
    parts = []
    for pixels in images.split(_BATCH):
        unknown = torch.full((len(pixels),), UNKNOWN, device=device)
        with mixed_precision(device):
            parts.append(network.stripe_features(normalise(unit_range(pixels.to(device))), unknown, unknown))
    network.cpu()
    features = torch.cat(parts).float().cpu()
    centred = features - _means(features, camera)  # As the matcher does.
    head.projection.copy_(_discriminants(centred, identity, head.projection.shape[1]))
    head.whitening.copy_(_partial_whitening((centred @ head.projection).flatten(1)))
    vectors = head(features) - head.offset
    # With a common part as large as the spread, two people have the cosine that the matcher expects, 0.5.
    head.offset.copy_(vectors.var(0).mean().sqrt() - vectors.mean(0))


def _means(features: Tensor, group: Tensor) -> Tensor:
    """For each row, the mean of its group."""
    _, index, counts = group.unique(return_inverse=True, return_counts=True)
    sums = features.new_zeros(len(counts), *features.shape[1:]).index_add_(0, index, features)
    return (sums / counts[:, None, None])[index]


def _discriminants(centred: Tensor, identity: Tensor, count: int) -> Tensor:
    means = _means(centred, identity)
    within, between = (each.flatten(0, 1).T.cov(correction=0) for each in (centred - means, means))
    within += (SHRINKAGE * within.diagonal().mean() + 1e-6) * torch.eye(len(within))
    whitening = torch.linalg.inv(torch.linalg.cholesky(within)).T
    ratios, directions = torch.linalg.eigh(whitening.T @ between @ whitening)
    ratios = ratios.clamp(min=0)
    # A direction counts by the share of its variance that lies between classes.
    return (whitening @ directions * (ratios / (1 + ratios)).sqrt())[:, -count:]


def _partial_whitening(vectors: Tensor) -> Tensor:
    """Damps the main directions. A coat fills most stripes, and would outweigh hair and trousers together."""
    variances, directions = torch.linalg.eigh(vectors.T.cov())
    return directions * (1 + variances / (WHITENING_FLOOR * variances[-1] + 1e-9)) ** -0.5 @ directions.T
