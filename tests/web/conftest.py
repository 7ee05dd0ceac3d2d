import shutil

import pytest

from tests.web.sites import viewing, write_busy_site


@pytest.fixture(scope="session")
def busy_folder(tmp_path_factory):
    return write_busy_site(tmp_path_factory.mktemp("viewed") / "run")


@pytest.fixture(scope="module")
def busy(busy_folder):
    with viewing(busy_folder) as client:
        yield client


@pytest.fixture(scope="module")
def blobs(blob_run, tmp_path_factory):
    with viewing(shutil.copytree(blob_run, tmp_path_factory.mktemp("blobs") / "run")) as client:
        yield client
