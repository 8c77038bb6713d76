import shutil
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from miner.dashboard.queries.run_view import RunView
from miner.data.catalog import load_catalog
from miner.errors import InputError
from miner.inference.gallery import run_gallery
from miner.inference.heat import heat_maps
from miner.model import feature_cache
from miner.model.blocks import backbone_blocks
from miner.model.checkpoints import Checkpoint
from miner.model.network import new_network
from miner.model.trained import Model
from miner.model.whitening import start_from_principal_axes, start_from_whitening
from miner.progress import silent
from miner.review.evidence import gather_evidence
from miner.runs.forks import fork
from miner.runs.history import read_epochs, read_pairs, read_refreshes
from miner.runs.launch import create_run
from miner.runs.run import Run
from miner.runs.session import Session, Stopped
from miner.runs.settings import Settings, read_settings
from miner.runs.snapshots import read_snapshot
from miner.runs.status import read_status
from miner.training import stages
from miner.training.auto_settings import choose_network
from miner.training.staged_learner import StagedLearner
from miner.training.time_budget import TimeBudget
from miner.training.trainer import Trainer
from tests.sample_data import quick_settings, train_here, write_timm_folder

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    return str(write_timm_folder(tmp_path_factory.mktemp("backbone") / "vit", "test_vit"))


@pytest.fixture(scope="module")
def settings(tiny_data, vit):
    plan = {"epochs": 4, "head_epochs": 3, "freeze": "2", "preview_size": "16", "size": "24", "dimensions": 16}
    return quick_settings(tiny_data, backbone=vit, val_fraction=0.25, **plan)


@pytest.fixture(scope="module")
def staged_run(settings, tmp_path_factory):
    return train_here((tmp_path_factory.mktemp("runs") / "staged", settings))


def last_weights(run):
    return Checkpoint.read(run.checkpoint_file(read_status(run).epochs_done)).groups["network"]


def changed_blocks(run, vit):
    first, last = new_network(vit, (24, 24), 3).state_dict(), last_weights(run)
    changed = (name for name in first if name.startswith("backbone.model.") and not first[name].equal(last[name]))
    return {name.split(".")[3] if ".blocks." in name else "other" for name in changed}


def count_embedded(monkeypatch):
    counts, features = [], feature_cache._features
    monkeypatch.setattr(feature_cache, "_features", lambda n, pixels: counts.append(len(pixels)) or features(n, pixels))
    return counts


def test_only_the_last_blocks_train_and_the_preview_leaves_no_record(staged_run, vit):
    assert changed_blocks(staged_run, vit) == {"2"}
    assert read_refreshes(staged_run)[["first_epoch", "reason"]].to_numpy().tolist() == [[1, "start"], [4, "stale"]]
    assert Model.load(staged_run, "cpu").network.architecture.width == 24


def test_the_preview_is_on_the_pages_until_the_full_size_pass_is_done(settings, staged_run, tmp_path, monkeypatch):
    def stop(*arguments):
        raise Stopped

    with monkeypatch.context() as patch:
        patch.setattr(StagedLearner, "begin_epoch", stop)
        run = train_here((tmp_path / "run", settings))
    assert len(read_pairs(run, 1, "different")) == 90
    assert RunView(run, read_status(run)).shows_preview
    torch.testing.assert_close(last_weights(train_here(run)), last_weights(staged_run), rtol=0, atol=0)
    assert not RunView(run, read_status(run)).shows_preview


def test_a_frozen_backbone_stays_as_it_is_while_the_head_learns(settings, vit, tmp_path):
    run = train_here((tmp_path / "run", replace(settings, freeze="all", epochs=6, preview_size="none", lr=3e-4)))
    assert changed_blocks(run, vit) == set()
    losses = [scalars["loss"] for scalars in read_epochs(run)["scalars"]]
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.parametrize("stop_after", [1, 3])
def test_a_resume_at_any_stage_repeats_the_unbroken_run(stop_after, staged_run, settings, tmp_path, monkeypatch):
    planned = Trainer._planned_epochs

    def stopping(trainer):
        if trainer.monitor.epochs_done == stop_after:
            raise Stopped
        return planned(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_planned_epochs", stopping)
        run = train_here((tmp_path / "run", settings))
    assert read_status(run).state == "stopped"
    torch.testing.assert_close(last_weights(train_here(run)), last_weights(staged_run), rtol=0, atol=0)


def test_forks_and_identify_share_the_features_and_another_size_does_not(settings, tmp_path, monkeypatch):
    monkeypatch.setenv("PAIR_MINER_CACHE", str(tmp_path / "cache"))
    counts, frozen = count_embedded(monkeypatch), replace(settings, freeze="all", epochs=1, preview_size="none")
    run = train_here((tmp_path / "run", frozen))
    assert sum(counts) == 120
    train_here(fork(run, tmp_path / "control"))
    assert len(run_gallery(Model.load(run, "cpu"), silent).embeddings) == 120
    assert sum(counts) == 120
    train_here((tmp_path / "smaller", replace(frozen, size="20")))
    assert sum(counts) == 240


def test_a_changed_image_or_weight_gets_new_features_and_a_damaged_cache_is_made_again(vit, tmp_path, monkeypatch):
    monkeypatch.setenv("PAIR_MINER_CACHE", str(tmp_path))
    network, counts = new_network(vit, (16, 16), 3), count_embedded(monkeypatch)
    pixels = np.random.default_rng(0).integers(0, 256, (5, 16, 16, 3), np.uint8)

    def load():
        counts.clear()
        return feature_cache.load_features(network, pixels.__getitem__, 5, silent).take(np.arange(5)), sum(counts)

    first, _ = load()
    pixels[[0, 1]], pixels[4, 0, 0] = pixels[[1, 0]], 0
    second, computed = load()
    assert computed == 1
    np.testing.assert_array_equal(second[:4], first[[1, 0, 2, 3]])
    for shard in tmp_path.glob("features/*/*.shard"):
        shard.write_bytes(shard.read_bytes()[:100])
    assert load()[1] == 5
    network.backbone.whole_weight += 1
    assert load()[1] == 5
    none = feature_cache.load_features(network, pixels.__getitem__, 0, silent)
    assert feature_cache.embed_features(network, none.take, np.arange(0)).shape == (0, 256)


def test_suspects_rest_on_the_snapshot_that_knows_no_labels(staged_run):
    evidence, untrained = gather_evidence(staged_run).points, read_snapshot(staged_run, 1).embeddings.astype(np.float32)
    untrained -= untrained.mean(axis=0)
    untrained /= np.linalg.norm(untrained, axis=1, keepdims=True)
    np.testing.assert_allclose(evidence @ evidence.T, untrained @ untrained.T, atol=1e-3)


def test_whitening_removes_what_varies_within_identities(vit):
    network, rng = new_network(vit, (16, 16), 3, dimensions=8).eval(), np.random.default_rng(0)
    identities = np.arange(60).repeat(4)
    features = rng.normal(size=(60, network.feature_count))[identities]
    features += rng.normal(size=(240, 3)) @ rng.normal(size=(3, network.feature_count))  # such as pose
    seen, unseen = features[:200].astype(np.float16), torch.tensor(features[200:], dtype=torch.float32)

    def precision():
        embeddings = network.head(unseen).detach()
        return np.mean(identities[200:][(embeddings @ embeddings.T).fill_diagonal_(-1).argmax(1)] == identities[200:])

    start_from_principal_axes(network, seen, scale=0.01)
    assert precision() < 0.5
    start_from_whitening(network, seen, identities[:200], scale=0.01)
    assert precision() == 1


def test_identical_features_leave_the_head_finite(vit):
    network = new_network(vit, (16, 16), 3).eval()
    start_from_whitening(network, np.ones((4, network.feature_count), np.float16), np.array([0, 0, 1, 1]), 0.01)
    assert network.head(torch.rand(2, network.feature_count)).isfinite().all()


@pytest.mark.parametrize(("name", "count"), [("resnet18", 8), ("convnext_atto", 4), ("vit_tiny_patch16_224", 12)])
def test_a_backbones_blocks_are_found(name, count):
    with torch.device("meta"):
        assert len(backbone_blocks(timm.create_model(name, num_classes=0))) == count


def test_the_plan_follows_the_budget_and_what_was_given(vit, monkeypatch):
    network = new_network(vit, (224, 224), 3)
    monkeypatch.setattr(stages, "_forward_operations", lambda network: 1.0)
    monkeypatch.setattr(stages, "_operations_a_second", lambda device: 20.0)

    def plan(images, device=CPU, **given):
        return stages.plan_stages(Settings(**given), network, images, images, device)

    assert plan(5000) == {"freeze": "all", "head_epochs": None, "epochs": 20, "preview_size": "56x56"}
    assert plan(750) == {"freeze": "1", "head_epochs": 20, "epochs": 23, "preview_size": "112x112"}
    assert plan(200) == {"freeze": "none", "head_epochs": 20, "epochs": 30, "preview_size": "none"}
    assert plan(5000, torch.device("cuda"))["freeze"] == plan(5000, minutes=600)["freeze"] == "none"
    assert plan(5000, freeze="2", epochs=4) == {"freeze": "2", "head_epochs": 0, "epochs": 4, "preview_size": "56x56"}
    assert plan(200, epochs=6)["head_epochs"] == 3


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"freeze": "4"}, "has 3 blocks"),
        ({"preview_size": "24"}, "must be smaller than --size"),
        ({"turns": 4, "size": "32x16"}, "needs a square --size"),
        ({"backbone": "builtin"}, "--freeze is for a pretrained backbone"),
        ({"backbone": "examples.own_backbone:build"}, "--preview-size is for"),
    ],
)
def test_stages_that_cannot_be_are_refused(given, cause, settings, tmp_path):
    with pytest.raises(InputError, match=cause):
        train_here((tmp_path / "run", replace(settings, **given)))


@pytest.mark.parametrize(
    ("sizes", "turns", "size"),
    [([(200, 80), (80, 200)], 4, "280x280"), ([(160, 90), (90, 160), (160, 90)], None, "322x182")],
)
def test_long_crops_that_lie_both_ways_are_turned_and_whole_photos_are_not(sizes, turns, size, tmp_path):
    for number, each in enumerate(sizes * 4):
        (folder := tmp_path / str(number // 2)).mkdir(exist_ok=True)
        Image.new("RGB", each, (number, 100, 200)).save(folder / f"{number}.png")
    chosen, _ = choose_network(Settings(), load_catalog(str(tmp_path)), CPU, None)
    assert (chosen.backbone, chosen.turns, chosen.size) == (stages.LARGE_BACKBONE, turns, size)


def test_the_larger_backbone_is_for_few_photos_or_more_time(monkeypatch):
    monkeypatch.setattr(stages, "_operations_a_second", lambda device: 2e11)
    cases = [(700, {}), (2000, {"minutes": 20}), (2000, {}), (700, {"turns": 4}), (700, {"size": "448"})]
    chosen = [stages.photo_backbone(Settings(**given), images, CPU) for images, given in cases]
    assert chosen == [stages.LARGE_BACKBONE] * 2 + [stages.SMALL_BACKBONE] * 3


def test_with_four_turns_a_turned_image_has_the_same_embedding_and_its_heat_turns_with_it(vit):
    network, images = new_network(vit, (16, 16), 3).with_turns(4).eval(), torch.rand(2, 3, 16, 16)
    (similarity, heat), (same, turned) = (heat_maps(network, each) for each in (images, images.rot90(1, (2, 3))))
    torch.testing.assert_close(network(images), network(images.rot90(1, (2, 3))))
    torch.testing.assert_close((same, turned), (similarity, heat.rot90(1, (1, 2))), atol=1e-3, rtol=0)


def test_a_time_budget_sets_the_epochs_from_their_length(tmp_path, monkeypatch):
    run, now = create_run(tmp_path / "run", Settings(minutes=1)), [10.0]
    with Session(run) as session:
        monkeypatch.setattr(session, "clock", lambda: now[0])
        budget, plans = TimeBudget(session, Settings(minutes=1, epochs=30), started=0), []
        for done, seconds in enumerate([5, 5, 20, 25, 0]):
            plans.append(budget.plan(done, begins_stage=not done))
            now[0] += seconds
    assert plans == [30, 10, 10, 5, 4]
    assert read_settings(run.settings_file).epochs == read_status(run).epochs_planned == 4


def test_a_run_out_of_time_still_trains_its_head_and_its_fork_and_resume_go_by_epochs(settings, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TimeBudget, "used", 60)
        run = train_here((tmp_path / "run", replace(settings, epochs=None, minutes=0.5)))
    assert (read_status(run).state, read_status(run).epochs_done, read_status(run).epochs_planned) == ("finished", 3, 3)
    control = read_settings(fork(run, tmp_path / "control").settings_file)
    assert (control.epochs, control.minutes) == (3, None)
    assert read_status(train_here(run, epochs=4)).epochs_done == 4


def test_two_ranks_go_through_every_stage(tiny_data, vit, start_ranks, tmp_path):
    backbone = shutil.copytree(vit, tmp_path / "vit")
    flags = "--epochs", 4, "--head-epochs", 3, "--freeze", 2, "--preview-size", 16, "--size", 24, "--minutes", 60
    places = tiny_data, "--run", tmp_path / "run", "--backbone", backbone
    for rank in start_ranks("miner", "train", *places, *flags, "--device", "cpu"):
        rank.finish()
    assert changed_blocks(Run.open(tmp_path / "run"), vit) == {"2"}
