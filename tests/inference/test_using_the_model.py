import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from miner.cli import main
from miner.inference.identification import validation_threshold
from miner.model.trained import Model
from miner.progress import silent
from miner.runs.comparison import compare
from miner.runs.forks import fork
from miner.runs.history import read_epochs, read_images, read_partners
from miner.runs.run import Run
from miner.runs.verdicts import add_verdict
from miner.scoring.ranking import fit_threshold, top_identities
from tests.sample_data import quick_settings, train_here, write_folder, write_timm_folder


def run_command(*arguments):
    assert main(list(map(str, arguments))) == 0


@pytest.fixture
def photos(tiny_data, tmp_path):
    """A flat folder: two known individuals, and a broken file."""
    folder = tmp_path / "photos"
    folder.mkdir()
    shutil.copy(tiny_data / "id03" / "0.png", folder / "first.png")
    shutil.copy(tiny_data / "id11" / "2.png", folder / "second.png")
    (folder / "torn.png").write_bytes(b"torn")
    return folder


def test_identities_are_ranked_by_their_best_image():
    rng = np.random.default_rng(0)
    identities = np.concatenate([np.zeros(300, int), rng.integers(1, 9, 40)])
    similarities = rng.random((20, 340)).astype(np.float32) + (identities == 0)  # one identity fills the first 300
    ranking = top_identities(torch.from_numpy(similarities), identities, 5)
    for row, nearest in zip(similarities, ranking.nearest, strict=True):
        assert nearest.tolist() == sorted(pd.Series(row).groupby(identities).idxmax(), key=lambda i: -row[i])[:5]


def test_the_threshold_parts_matches_from_impostors_and_rises_with_the_new_fraction():
    rng = np.random.default_rng(0)
    scores = np.column_stack([rng.normal(0.8, 0.1, 4000), np.sort(rng.normal(0.3, 0.1, (4000, 5)))[:, ::-1]])
    order = np.argsort(-scores, axis=1)
    few, half, many = (
        fit_threshold(np.take_along_axis(scores, order, 1), order == 0, new) for new in (0.05, 0.5, 0.95)
    )
    assert few < half < many
    assert half == pytest.approx(0.59, abs=0.04)


def test_identify_names_known_images_and_keeps_a_row_for_a_broken_one(run_copy, photos, tmp_path):
    run_command("identify", run_copy.folder, photos, "-o", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", keep_default_na=False).set_index("image")
    assert table["identity_1"].to_dict() == {"first.png": "id03", "second.png": "id11", "torn.png": ""}
    assert table["nearest_1"]["first.png"] == "id03/0.png"
    assert "known format" in table["problem"]["torn.png"]
    ranked = table.loc["first.png", [f"identity_{place}" for place in range(1, 6)]]
    assert len(set(ranked)) == 5 and "new_individual" in set(ranked)


def test_the_kept_threshold_is_the_fitted_one_and_follows_verdicts(run_copy):
    model = Model.load(run_copy)
    first, again = (validation_threshold(model, 0.5, silent) for _ in range(2))
    held_out = read_images(run_copy).query("role == 'val'").index
    add_verdict(run_copy, "same", int(held_out[0]), int(held_out[-1]))
    corrected = validation_threshold(model, 0.5, silent)
    for kept in run_copy.checkpoints_folder.glob("*.npy"):
        kept.unlink()
    assert first == again != corrected == validation_threshold(model, 0.5, silent)


def test_another_gallery_needs_no_retraining(run_copy, tmp_path):
    gallery = write_folder(tmp_path / "gallery", ["x", "y"], 1, seed=5)
    run_command("identify", run_copy.folder, gallery, "--gallery", gallery, "-o", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["identity_1"].tolist() == ["x", "y"]
    assert table["identity_4"].isna().all()


def test_a_submission_copies_the_samples_header_rows_and_word(run_copy, photos, tmp_path):
    sample = tmp_path / "sample_submission.csv"
    sample.write_text("Image,Id\ntorn.png,new_whale w_1\nsecond.png,new_whale w_1\nfirst.png,new_whale w_1\n")
    run_command("identify", run_copy.folder, photos, "--submission", sample, "-o", tmp_path / "out.csv")
    header, torn, second, first = (tmp_path / "out.csv").read_text().splitlines()
    assert (header, torn) == ("Image,Id", "torn.png,new_whale")
    assert second.startswith("second.png,id11 ") and first.startswith("first.png,id03 ")
    assert len(first.split()) == 5 and "new_whale" in first.split()


def test_a_run_on_all_the_data_takes_its_threshold_from_another(run_copy, tiny_data, photos, tmp_path):
    whole = train_here((tmp_path / "whole", quick_settings(tiny_data, val_fraction=0)))
    for flags, ranks_new in (((), False), (("--threshold-from", run_copy.folder), True)):
        run_command("identify", whole.folder, photos, "-o", tmp_path / "out.csv", *flags)
        assert ("new_individual" in (tmp_path / "out.csv").read_text()) == ranks_new


@pytest.mark.parametrize("timm_backbone", [False, True])
def test_an_export_reproduces_embed_without_pair_miner(timm_backbone, tiny_data, photos, tmp_path):
    backbone = str(write_timm_folder(tmp_path / "backbone")) if timm_backbone else None
    run = train_here((tmp_path / "run", quick_settings(tiny_data, backbone=backbone, size="48x32")))
    run_command("embed", run.folder, photos, "-o", tmp_path / "ours.npz")
    run_command("export", run.folder, "-o", tmp_path / "model")

    ours = np.load(tmp_path / "ours.npz")
    assert ours["paths"].tolist() == ["first.png", "second.png"]
    assert "miner" not in (tmp_path / "model" / "embed.py").read_text()
    script = [sys.executable, tmp_path / "model" / "embed.py", tmp_path / "theirs.npy"]
    subprocess.run([*script, *(photos / path for path in ours["paths"])], check=True)
    np.testing.assert_allclose(np.load(tmp_path / "theirs.npy"), ours["embeddings"], atol=1e-5)


def test_a_fork_shares_its_sources_past_and_then_goes_random(trained_run, tmp_path):
    control = train_here(fork(trained_run, tmp_path / "control", epochs=5))
    assert read_epochs(control)["mode"].tolist() == ["lap"] * 4 + ["random"]
    assert read_partners(control, 4).tobytes() == read_partners(trained_run, 4).tobytes()
    same = compare(trained_run, control)
    assert (same.epoch, same.interval, same.identities) == (4, (0, 0), 5)
    assert "no clear difference" in same.sentence()


def test_a_fork_of_a_finished_run_starts_where_it_did(trained_run, tmp_path, capsys):
    run_command("fork", trained_run.folder, "-o", tmp_path / "control")
    control = Run.open(tmp_path / "control")
    assert read_epochs(control)["mode"].tolist() == ["random"] * 4
    assert (
        read_partners(control, 1)["matching_cost"].tobytes() == read_partners(trained_run, 1)["matching_cost"].tobytes()
    )


def test_a_clear_lead_is_called_one(trained_run, run_copy):
    results = np.load(run_copy.results_file(4))
    results["hit"] = np.minimum(results["hit"], 0)
    np.save(run_copy.results_file(4), results)
    comparison = compare(trained_run, run_copy)
    assert comparison.scores == (read_epochs(trained_run)["scalars"][4]["precision_at_1"], 0)
    assert 0 < comparison.interval[0] <= comparison.scores[0] <= comparison.interval[1]
    assert "trained is ahead of copy" in comparison.sentence()
