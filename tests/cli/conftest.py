import sys

import pytest

from bucketwire.cli.main import main


@pytest.fixture
def bucketwire(capsys, monkeypatch):
    """Runs the command in this process, and gives its status, output and errors."""
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bucketwire", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return run
