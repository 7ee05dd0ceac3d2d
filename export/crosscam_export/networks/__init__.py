"""The four re-ID networks. Each is a `Network`: its modules, its settings and its losses."""

from crosscam_export.networks.abdnet import ABDNet
from crosscam_export.networks.base import Batch, Network
from crosscam_export.networks.scsn import SCSN
from crosscam_export.networks.ssan import SSAN
from crosscam_export.networks.transreid import TransReID

NETWORKS: dict[str, type[Network]] = {"transreid": TransReID, "abdnet": ABDNet, "scsn": SCSN, "ssan": SSAN}

__all__ = ["NETWORKS", "SCSN", "SSAN", "ABDNet", "Batch", "Network", "TransReID"]
