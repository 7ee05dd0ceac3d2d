import pytest

from crosscam import InputError
from crosscam.cli import app
from crosscam.cli.addresses import refuse_misplaced_addresses
from tests.rtsp import MARKER

URL = f"rtsp://me:{MARKER}@127.0.0.1/live"


@pytest.mark.parametrize(
    "arguments",
    [
        [URL],
        ["link", URL],
        ["run", "--out", URL],
        ["run", "--duration", f"a={URL}"],
        ["run", f"--config={URL}"],
    ],
)
def test_an_address_in_the_wrong_place_is_refused_without_being_quoted(arguments):
    with pytest.raises(InputError, match="camera's address") as refusal:
        refuse_misplaced_addresses(app, arguments)
    assert MARKER not in str(refusal.value)


def test_an_address_may_follow_a_flag_or_an_options_value():
    assert refuse_misplaced_addresses(app, ["run", "--dry-run", URL, "--out", "here", f"a={URL}"]) is None
