"""Clearing search's caches and pictures of what the store no longer holds."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np

from crosscam.search.searcher import CACHE_FOLDER
from crosscam.search.vectors import CropVectors
from crosscam.store import Store


def drop_all(folder: Path) -> None:
    if (folder / CACHE_FOLDER).exists():
        shutil.rmtree(folder / CACHE_FOLDER)


def drop_erased(store: Store) -> None:
    """Keeps the text model's vectors of the crops that are left, which take long to make again."""
    for path in (store.folder / CACHE_FOLDER).glob("*"):
        if path.suffix == ".db":
            with closing(CropVectors(store, path, lambda _: np.empty((0, 0), np.float32))) as vectors:
                vectors.drop_deleted()
        elif path.is_file() and not path.name.endswith(".db-journal"):
            path.unlink(missing_ok=True)
