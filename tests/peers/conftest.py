import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "benches"))


@pytest.fixture
def data():
    return Path(os.environ["PSIGAN_DATA"])


@pytest.fixture
def psigan(tmp_path):
    """Runs the binary in the test's folder, checks its exit code, and gives all that it printed."""

    def run(*arguments, code=0):
        command = [ROOT / "target/debug/psigan", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
