"""The command line, run in the test's own process."""

import shlex
import sys

import pytest

from app.cli.main import main


@pytest.fixture
def rainfront(tmp_path, monkeypatch, capsys):
    """Runs a command line in `tmp_path`. Gives its output, or the one line of a refusal."""
    monkeypatch.chdir(tmp_path)

    def rainfront(line, status=0):
        monkeypatch.setattr(sys, "argv", ["rainfront", *shlex.split(line)])
        with pytest.raises(SystemExit) as exit_:
            main()
        output = capsys.readouterr()
        assert exit_.value.code == status, output.err
        if status:
            assert not output.out and output.err.count("\n") == 1
        return output.err if status else output.out

    return rainfront
