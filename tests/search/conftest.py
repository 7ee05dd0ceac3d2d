import pytest

from crosscam.core.errors import DownloadError
from crosscam.embedding import TextEncoder
from crosscam.embedding.text import siglip_source


@pytest.fixture(scope="session")
def siglip():
    """Its half for sentences."""
    try:
        return TextEncoder(siglip_source("sentences"))
    except DownloadError as error:
        pytest.skip(str(error))
