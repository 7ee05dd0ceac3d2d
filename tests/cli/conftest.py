import signal
import sys
from types import SimpleNamespace

import pytest

from crosscam.cli import main


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "default_int_handler", signal.SIG_DFL)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["crosscam", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ending.value.code, out=out, err=err)

    return command
