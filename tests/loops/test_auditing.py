import runpy
from pathlib import Path

import numpy as np
import pytest

import miner
from miner.cli import main
from miner.errors import InputError
from miner.loops.auditing import audit_files
from miner.review.corrected import corrected_file, corrected_settings
from miner.runs.history import read_images
from miner.runs.run import Run
from miner.runs.settings import Settings
from miner.runs.snapshots import read_snapshot
from miner.runs.status import read_status
from miner.runs.verdicts import add_verdict
from tests.sample_data import run_python, write_folder

NAMES = [f"{identity}/{photo}.png" for identity in "fedcba" for photo in range(4)]  # not in the run's order
RNG = np.random.default_rng(0)
EMBEDDINGS = np.repeat(RNG.normal(size=(6, 16)), 4, axis=0) + RNG.normal(0, 0.2, (24, 16))


@pytest.fixture
def labels(tmp_path):
    rows = [f"{name},{name[0]},+44 {row},{'val' if name[0] == 'f' else 'train'}" for row, name in enumerate(NAMES)]
    (file := tmp_path / "labels.csv").write_text("\n".join(["Photo,Animal,Notes,split", *rows, "Total,24"]))
    return file


def audited(data, embeddings=EMBEDDINGS, **arrays):
    file = data.parent / ("e.npz" if arrays else "e.npy")
    np.savez(file, embeddings=embeddings, **arrays) if arrays else np.save(file, embeddings)
    return audit_files(data.parent / "run", Settings(data=str(data)), file)


def source_rows(folder):
    """For each image of the run, the row of EMBEDDINGS that it was given."""
    run = Run.open(folder)
    units = EMBEDDINGS / np.linalg.norm(EMBEDDINGS, axis=1, keepdims=True)
    return dict(zip(read_images(run)["path"], (read_snapshot(run, 1).embeddings @ units.T).argmax(axis=1), strict=True))


@pytest.mark.parametrize("images", ["none", "one missing"])
def test_rows_follow_the_label_file_and_corrected_labels_keep_its_columns(labels, tmp_path, images):
    if images != "none":
        (write_folder(tmp_path / "photos", "abcdef", 4) / "e/1.png").unlink()
    run = Run.open(audited(labels).folder)
    assert source_rows(run.folder) == {name: row for row, name in enumerate(NAMES)}
    status, table = read_status(run), read_images(run)
    assert (status.state, status.audit, status.epochs_done, status.hardness) == ("finished", True, 1, 1)
    assert set(table["root"]) == {"" if images == "none" else str(tmp_path / "photos")}

    ids = {path: image for image, path in table["path"].items()}
    add_verdict(run, "same", ids["e/1.png"], ids["f/0.png"])
    lines = corrected_file(run).content.decode("utf-8-sig").splitlines()
    assert lines[:2] == ["Photo,Animal,Notes,split", "f/0.png,e,+44 0,train"] and lines[24] == "a/3.png,a,+44 23,train"
    if images != "none":
        assert corrected_settings(run, tmp_path / "next").images == str(tmp_path / "photos")


@pytest.mark.parametrize("as_folder", [False, True])
def test_named_embeddings_are_matched_by_path(labels, tmp_path, as_folder):
    data = write_folder(tmp_path / "photos", "abcdef", 4) if as_folder else labels
    order = np.random.default_rng(1).permutation(23)  # the last image has none
    paths = [f"C:\\photos\\{NAMES[row]}" for row in order] + ["other.png"]
    result = audited(data, EMBEDDINGS[[*order, 0]], paths=paths)
    assert source_rows(result.folder) == {name: row for row, name in enumerate(NAMES[:23])}
    assert all(text in " ".join(result.notes) for text in ("a/3.png (it has no embedding)", "1 embedding of"))


@pytest.mark.parametrize(
    ("embeddings", "arrays", "cause"),
    [
        (EMBEDDINGS[:20], {}, r"20 rows, but .*labels.csv lists 24 images"),
        (np.where(np.arange(24)[:, None] == 5, np.nan, EMBEDDINGS), {}, "NaN.*row 5 for e/1.png"),
        (EMBEDDINGS * (np.arange(24)[:, None] > 0), {}, "only zeros.*f/0.png"),
        (EMBEDDINGS @ EMBEDDINGS.T, {}, "matrix of costs or similarities"),
        (EMBEDDINGS[:, 0], {}, "a row of numbers for each image"),
        (EMBEDDINGS.astype(object), {}, "plain arrays"),
        (EMBEDDINGS, {"paths": [f"{row}.jpg" for row in range(24)]}, "no embedding for 24 of"),
        (EMBEDDINGS, {"paths": [name[2:] for name in NAMES]}, "0.png .* fits 6 images"),
        (EMBEDDINGS, {"paths": NAMES[:1] * 24}, "24 embeddings for f/0.png"),
    ],
)
def test_bad_embeddings_name_the_cause_and_leave_no_run(labels, tmp_path, embeddings, arrays, cause):
    with pytest.raises(InputError, match=cause):
        audited(labels, embeddings, **arrays)
    assert not (tmp_path / "run").exists()


def test_a_folder_has_no_order_to_match_rows_by(tmp_path):
    with pytest.raises(InputError, match="no order of rows"):
        audited(write_folder(tmp_path / "photos", "abcdef", 4))


def test_rows_in_another_order_are_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setenv("PAIR_MINER_RUNS", str(tmp_path))
    identities = [name[0] for name in NAMES]
    right = miner.audit(EMBEDDINGS, identities)
    wrong = miner.audit(EMBEDDINGS.reshape(6, 4, -1).swapaxes(0, 1).reshape(24, -1), identities)
    assert not right.notes and "order of the labels" in wrong.notes[0]
    assert [right.folder, wrong.folder] == [tmp_path / "audit-1", tmp_path / "audit-2"]


def test_the_command_imports_no_torch_and_the_other_commands_take_its_run(labels, tmp_path, capsys):
    np.save(tmp_path / "e.npy", EMBEDDINGS)
    code = "import sys; from miner.cli import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    arguments = ["audit", labels, "--embeddings", tmp_path / "e.npy", "--run", tmp_path / "run"]
    run_python(code, *arguments)
    assert main(["pairs", str(tmp_path / "run")]) == 0
    assert all(name in capsys.readouterr().out for name in NAMES[:1])
    assert main(list(map(str, arguments))) == 2  # a run is never overwritten


def test_the_example_finds_the_identity_with_two_names(tmp_path, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/audit.py"))["main"](tmp_path / "run")
    first = capsys.readouterr().out.splitlines()[1]
    assert all(text in first for text in ("same_identity", "second name", "whale 0"))
