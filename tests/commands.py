"""The command line, run in the test's own process."""

import shlex
import sys

import pytest

from app.cli.main import main


def run_main(words, status, monkeypatch, capsys):
    """Checks the exit status, and gives the captured `out` and `err`."""
    monkeypatch.setattr(sys, "argv", ["rainfront", *words])
    with pytest.raises(SystemExit) as exit_:
        main()
    output = capsys.readouterr()
    assert exit_.value.code == status, output.err
    return output


@pytest.fixture
def rainfront(tmp_path, monkeypatch, capsys):
    """Runs a command line in `tmp_path`. Gives its output, or the one line of a refusal."""
    monkeypatch.chdir(tmp_path)

    def rainfront(line, status=0):
        output = run_main(shlex.split(line), status, monkeypatch, capsys)
        if status:
            assert not output.out and output.err.count("\n") == 1
        return output.err if status else output.out

    return rainfront
