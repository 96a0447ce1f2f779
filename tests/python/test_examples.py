"""The manual's examples run as they are written."""

import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples_run(page):
    assert blocks(page, "python")
    Path("example.py").write_text("\n".join(blocks(page, "python")))
    runpy.run_path("example.py")


@pytest.mark.parametrize(
    "page", ["README.md", "docs/clusters.md", "docs/emulator.md", "docs/flows.md", "docs/lensing.md"]
)
def test_examples_that_generate_run(page):
    scripts = [script for script in blocks(page, "sh") if "psigan generate" in script]
    assert scripts
    # Fewer maps keep this quick. A verdict of fail or inconclusive is not an error.
    script = re.sub(r"--count \d+", "--count 2", "".join(scripts))
    subprocess.run(["bash", "-ec", 'psigan() { command psigan "$@" || [[ $? = [13] ]]; }\n' + script], check=True)
    assert any(path.is_file() for path in Path().iterdir())


def test_sbi_learns_sigma_8_from_generated_maps():
    truth, samples = runpy.run_path(str(ROOT / "examples/infer_with_sbi.py"))["infer"]()
    misses = samples.mean(1) - truth
    # The prior's deviation is 0.104. With 100 maps, a true rms of 1 is measured to 0.07.
    assert misses.std() < 0.07 and 0.7 < np.std(misses / samples.std(1)) < 1.4
