import runpy
import shutil
import sys
from unittest.mock import Mock, patch

import numpy as np
import pytest
from PIL import ExifTags, Image

from miner.data.digests import DIGEST_BYTES
from miner.data.images import cache_record
from miner.model import standalone
from miner.runs.forks import fork
from miner.runs.history import read_epochs, read_partners
from miner.runs.run import Run
from tests.inference.commands import identified, run_command
from tests.model.test_backbones import transformers_model
from tests.sample_data import quick_settings, train_here, write_timm_folder


@pytest.mark.parametrize("source", ["builtin", "test_resnet", "test_vit", "transformers", "function"])
def test_any_backbone_serves_every_command_and_exports_without_pair_miner(source, tiny_data, photos, tmp_path):
    folder = tmp_path / "backbone"
    if source.startswith("test_"):
        write_timm_folder(folder, source)
    elif source == "transformers":
        transformers_model("dinov2")[0].save_pretrained(folder)
    backbone = {"builtin": None, "function": "tests.model.own_backbones:awkward"}.get(source, str(folder))
    settings = quick_settings(tiny_data, backbone=backbone, size="32x16", dimensions=24, batch_size=64)
    run = train_here((tmp_path / "run", settings))
    shutil.rmtree(folder, ignore_errors=True)
    if source in ("test_vit", "transformers", "function"):
        run = train_here(fork(train_here(run, epochs=2), tmp_path / "fork", epochs=3))
        assert len(read_epochs(run)) == 3
        assert float(identified(run, photos)[0].loc["first.png", "score_1"]) > 0.999
        run_command("explain", run.folder, photos / "first.png", photos / "second.png", "-o", tmp_path / "why.png")
    run_command("embed", run.folder, photos, "-o", tmp_path / "ours.npz")
    run_command("export", run.folder, "-o", tmp_path / "model")

    ours = np.load(tmp_path / "ours.npz")
    assert ours["paths"].tolist() == ["first.png", "second.png"]
    assert ours["embeddings"].shape == (2, 24)
    assert "miner" not in (tmp_path / "model" / "embed.py").read_text()
    script = [tmp_path / "model" / "embed.py", tmp_path / "theirs.npy", *(photos / path for path in ours["paths"])]
    with patch.object(sys, "argv", list(map(str, script))):  # the manual's snippet runs one in a new interpreter
        runpy.run_path(sys.argv[0], run_name="__main__")
    np.testing.assert_allclose(np.load(tmp_path / "theirs.npy"), ours["embeddings"], atol=1e-5)


@pytest.mark.parametrize("orientation", [1, 6])
def test_an_export_decodes_a_large_jpeg_as_embed_does(orientation, trained_run, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (1100, 3300, 3), np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(noise).save(photo := tmp_path / "large.jpg", exif=exif)
    run_command("export", trained_run.folder, "-o", tmp_path / "model")
    exported = standalone.Embedder(tmp_path / "model")
    for size in ((64, 32), (448, 140)):
        exported.config |= {"width": size[0], "height": size[1], "channels": 3}
        ours = np.frombuffer(cache_record(str(photo), None, 0, size, 3), np.uint8, 3 * size[0] * size[1], DIGEST_BYTES)
        theirs = (exported.preprocess(Image.open(photo)) * 255).round().permute(1, 2, 0).flatten()
        assert theirs.tolist() == ours.tolist()


def test_an_export_is_all_or_nothing_and_replaces_only_an_export(trained_run, tmp_path, monkeypatch):
    folder = tmp_path / "model"
    with monkeypatch.context() as patch:
        patch.setattr("shutil.copyfile", Mock(side_effect=KeyboardInterrupt))  # before the last file
        run_command("export", trained_run.folder, "-o", folder, expect=130)
    assert not any(tmp_path.iterdir())
    for _ in range(2):
        run_command("export", trained_run.folder, "-o", folder)
    (folder / "notes.txt").write_text("mine")
    assert "--force" in run_command("export", trained_run.folder, "-o", folder, expect=2).err
    run_command("export", trained_run.folder, "-o", folder, "--force")
    assert {file.name for file in folder.iterdir()} == {"config.json", "model.safetensors", "embed.py", "notes.txt"}
    run_command("export", trained_run.folder, "-o", trained_run.checkpoints_folder, "--force", expect=2)


def test_a_fork_shares_its_sources_past_and_then_goes_random(trained_run, tmp_path):
    control = train_here(fork(trained_run, tmp_path / "control", epochs=5))
    assert read_epochs(control)["mode"].tolist() == ["lap"] * 4 + ["random"]
    assert read_partners(control, 4).tobytes() == read_partners(trained_run, 4).tobytes()


def test_a_fork_of_a_finished_run_starts_where_it_did(trained_run, tmp_path, capsys):
    run_command("fork", trained_run.folder, "-o", tmp_path / "control")
    control = Run.open(tmp_path / "control")
    assert read_epochs(control)["mode"].tolist() == ["random"] * 4
    assert (
        read_partners(control, 1)["matching_cost"].tobytes() == read_partners(trained_run, 1)["matching_cost"].tobytes()
    )
