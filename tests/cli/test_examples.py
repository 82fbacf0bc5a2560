"""The experiments in prm/, the data in data/, the README and the links of the manual all work."""

import csv
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

EXPERIMENTS = sorted((Path(__file__).parents[2] / "prm").glob("*.prm"))
SIX_MEANS = np.array([(0, 0), (0, 4), (5, 5), (8, 0), (12, 12), (15, 15)])


@pytest.fixture
def checkout(root, program, tmp_path):
    """A folder in which commands run as they do in the checkout, without writing into it."""
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "spikesieve").symlink_to(program)
    for name in ("data", "prm"):
        (tmp_path / name).symlink_to(root / name)
    return tmp_path


def run_shown_commands(text, folder):
    commands = re.findall(r"^[# ]*((?:.*\| )?build/spikesieve .*)", text, re.MULTILINE)
    assert commands
    for command in commands:
        subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=folder, check=True)


def test_the_readme(root, checkout):
    run_shown_commands((root / "README.md").read_text(), checkout)


@pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda path: path.name)
def test_an_experiment(experiment, checkout):
    text = experiment.read_text()
    run_shown_commands(text, checkout)
    groups = {"recording": 2, "single-wire": 1, "array-96": 96}.get(experiment.stem)
    if groups:
        labels = [np.load(path) for path in checkout.glob(f"out/{experiment.stem}/**/labels.npy")]
        assert [units.max() > 0 for units in labels] == [True] * groups
        return
    (out,) = (checkout / "out").iterdir()
    if experiment.name.startswith("simulate-"):
        kept = checkout / re.search(r"Makes (data/[\w-]+)", text)[1]
        assert_array_equal(np.load(out / "truth.npy"), np.load(kept / "truth.npy"))
        # Another maths library may round the last digit of a value the other way.
        made = np.load(out / "waveforms.npy")
        assert np.isclose(made, np.load(kept / "waveforms.npy")).mean() > 0.999
    elif experiment.name.startswith("sweep-"):
        with (out / "sweep.csv").open(newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["status"] != "unavailable"]
        assert {row["status"] for row in rows} == {"done"}
        assert max(float(row["accuracy"]) for row in rows) > 0.8
    elif experiment.name.startswith("live-"):
        log = np.loadtxt(out / "spikes.csv", delimiter=",", skiprows=1)
        assert len(log) == 10000
        assert sorted(path.parent.name for path in out.glob("*/model.json")) == [
            "group-0",
            "group-1",
        ]
    else:
        truth = np.load(checkout / re.search(r'"\.\./(data/[\w-]+)', text)[1] / "truth.npy")
        assert adjusted_rand_score(truth, np.load(out / "labels.npy")) > 0.9


@pytest.mark.parametrize("seed", range(1, 11))
def test_kmeans_plus_plus_finds_the_six_means(sort, root, seed):
    centres = sort(None, {"seed": seed}, "-p", root / "prm" / "six-means.prm").templates
    _, order = linear_sum_assignment(cdist(SIX_MEANS, centres))
    assert_allclose(centres[order], SIX_MEANS, atol=0.25)


def test_the_manual_s_links_lead_somewhere(root):
    for page in [root / "README.md", *root.glob("docs/**/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), (page.name, link)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w\- ]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, (page.name, link)
