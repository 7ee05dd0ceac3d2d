"""A run's models on the workers. The matcher's machine needs neither a GPU nor built engines."""

import functools
from collections.abc import Callable, Iterator

from crosscam.core.config import SiteConfig
from crosscam.core.errors import CrosscamError, InputError
from crosscam.ingest.cluster.supervisor import Supervisor
from crosscam.ingest.models import LoadedModels, ModelNotes, keeping_detector, lasting_names

_SETTINGS = {
    "models",
    "permissive",
    "backend",
    "every_frame",
    "hardware_decoding",
    "detector_size",
    "classes",
}


class RemoteModels:
    """Has one worker load the models and tell what they are."""

    def __init__(self, site: SiteConfig) -> None:
        # Only what the models need, so that none of the config's secrets go along.
        self.site = SiteConfig.model_validate(
            site.model_dump(include=_SETTINGS) | {"models": lasting_names(site.models)}
        )
        self._settings = self.site.model_dump_json(include=_SETTINGS)
        self.notes: ModelNotes = {}
        with Supervisor(self.site) as supervisor:
            supervisor.start(self)
            while supervisor:
                list(supervisor.poll())
        if "note" in self.notes["models"]["detector"]:  # Or each worker would try the download again.
            kept = keeping_detector(self.site, self.notes["models"])
            self._settings = kept.model_dump_json(include=_SETTINGS)

    def load(self) -> LoadedModels:
        """On a worker. They stay loaded for its next task."""
        models = _load(self._settings)
        for role, note in models.notes()["models"].items():
            if note["hash"] != self.notes["models"][role]["hash"]:
                raise InputError(
                    f"its {role} model, {note['name']}, is not the run's. Give every node the same."
                )
        return models

    def work(self) -> Callable[[], Iterator[ModelNotes]]:
        return functools.partial(_describe, self._settings)

    def unfinished(self) -> list[str]:
        return []

    def take(self, message: ModelNotes | None) -> tuple[()]:
        self.notes |= message or {}
        return ()

    def lose(self) -> tuple[()]:
        raise CrosscamError("A Ray worker died while it loaded the models. See Ray's logs on its node.")


def _describe(settings: str) -> Iterator[ModelNotes]:
    yield _load(settings).notes()


@functools.lru_cache(1)
def _load(settings: str) -> LoadedModels:
    return LoadedModels.load(SiteConfig.model_validate_json(settings))
