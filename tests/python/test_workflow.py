import json
import os
import signal
import subprocess
import time
from pathlib import Path

SNAKEFILE = Path(__file__).resolve().parents[2] / "workflow/Snakefile"
SMALL = {
    "runs": 6,
    "shards": 2,
    "particles": 32,
    "box_size": 62.5,
    "simulation_threads": 1,
    "dataset_options": "--cosmologies one.txt --steps 24 --redshift 0,1 --reserved-boxes 0 --test-fraction 0.5",
    "train_options": "--steps 2 --seed 1",
}


def snakemake(folder, *arguments):
    folder.mkdir(exist_ok=True)
    (folder / "small.json").write_text(json.dumps(SMALL))
    (folder / "one.txt").write_text("0.3 0.05 0.7 1 0.8\n" * 6)
    command = [
        "snakemake",
        *arguments,
        "-s",
        SNAKEFILE,
        "--configfile",
        "small.json",
        "--cores",
        "2",
        "--rerun-incomplete",
    ]
    return subprocess.Popen(command, cwd=folder, start_new_session=True)


def shards(folder):
    return {path.name: path.read_bytes() for path in folder.glob("dataset/*.h5")}


def test_a_workflow_that_is_killed_and_restarted_makes_the_same_dataset_and_its_report(tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    assert snakemake(whole, "dataset").wait() == 0
    running = snakemake(broken)
    while len(shards(broken)) < 1:
        assert running.poll() is None
        time.sleep(0.01)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    assert len(shards(broken)) < len(shards(whole)) == 6
    assert snakemake(broken, "--nolock").wait() == 0
    assert shards(broken) == shards(whole)
    assert "redshift" in (broken / "report/index.html").read_text()
