import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.nn.functional import normalize

from miner import PairMiner, PairSampler
from miner.data.catalog import load_catalog
from miner.mining.batches import Batch
from miner.model.checkpoints import Checkpoint
from miner.model.network import new_network
from miner.runs.history import read_epochs, read_images, read_results
from miner.runs.settings import Settings
from miner.runs.verdicts import add_verdict
from miner.training.augmentation import augment
from miner.training.auto_settings import choose_network
from miner.training.learner import Cycle, Learner
from miner.training.losses import ArcFaceLoss, Loss, SubCentreArcFaceLoss, Targets
from tests.sample_data import quick_settings, train_here

CPU = torch.device("cpu")
SETTINGS = Settings(epochs=2, lr=0.01)
TABLE = pd.DataFrame({"identity": np.repeat(["ann", "bob", "cy", "di"], 3), "view": ""})
PIXELS = np.random.default_rng(0).integers(256, size=(len(TABLE), 16, 16, 1), dtype=np.uint8)


def new_learner(loss=None, settings=SETTINGS):
    torch.manual_seed(0)
    network = new_network("builtin", (16, 16), 1, filters=4)
    return Learner(network, PIXELS.__getitem__, settings, CPU, loss, identities=TABLE["identity"])


def batches_of(table):
    return PairSampler(PairMiner(table["identity"]), 8).next_epoch()


def targets_of(identities):
    no_pairs = torch.empty(0, 2, dtype=torch.long)
    return Targets(no_pairs, no_pairs, torch.tensor(identities), torch.zeros(len(identities)))


def test_arcface_adds_its_margin_to_the_angle_from_an_images_own_centre():
    loss = ArcFaceLoss(2, 2)
    loss.centres.data = torch.tensor([[[3.0, 0.0]], [[0.0, 0.5]]])
    angle = (np.pi / 2 - loss.margin) / 2  # with the margin, as far from its own centre as from the other
    embeddings = torch.tensor([[np.cos(angle), np.sin(angle)]], dtype=torch.float32)
    assert loss(embeddings, targets_of([0])).item() == pytest.approx(np.log(2), abs=1e-4)


def test_an_image_needs_only_one_of_its_sub_centres():
    loss = SubCentreArcFaceLoss(6, 2)
    loss.scale = 32
    loss.centres.data = torch.eye(6).view(2, 3, 6)
    embeddings = torch.eye(6, requires_grad=True)
    value = loss(embeddings, targets_of([0, 0, 0, 1, 1, 1]))
    value.backward()
    assert value < 1e-6
    assert embeddings.grad.isfinite().all()
    assert loss(embeddings, targets_of([1, 0, 0, 1, 1, 1])) > 5


def test_a_verdict_leaves_the_codes_of_other_identities_alone():
    codes = []

    class Listener(Loss):
        def forward(self, embeddings, targets):
            codes.append(targets.identities.tolist())
            return embeddings.sum()

    merged = TABLE.replace({"ann": "di"})
    batches = batches_of(merged)
    list(new_learner(Listener(128)).train(0, batches, merged))
    assert codes == [np.repeat([3, 1, 2, 3], 3)[batch.images].tolist() for batch in batches]


def test_a_step_hands_back_the_embeddings_that_its_costs_came_from():
    batches = batches_of(TABLE)
    for batch, step in zip(batches, new_learner().train(0, batches, TABLE), strict=True):
        assert not step.embeddings.requires_grad
        first, second = normalize(step.embeddings)[batch.different.T]
        torch.testing.assert_close(step.costs[1], (1 - (first * second).sum(dim=1)) / 2)


@pytest.mark.parametrize(
    ("cycle", "fade_epochs", "strengths"),
    [
        (Cycle(0, 20), 3, {0: 1, 17: 1, 18.5: 0.5, 20: 0}),
        (Cycle(18, 20), 3, {19: 1, 19.5: 0.5}),
        (Cycle(0, 2), 0, {2: 1}),
    ],
)
def test_augmentation_fades_over_the_last_epochs_but_at_most_half_of_them(cycle, fade_epochs, strengths):
    assert {epoch: cycle.augmentation_strength(epoch, fade_epochs) for epoch in strengths} == strengths


def test_faded_augmentation_changes_nothing():
    images = torch.rand(4, 3, 16, 32)
    torch.testing.assert_close(augment(images, Settings(colour=0.5), strength=0), images)


@pytest.mark.parametrize(("recipe", "alike"), [("default", True), ("piotte", False)])
def test_an_image_and_its_impostor_get_one_pose_in_the_default_recipe_only(recipe, alike):
    network, shown = new_network("builtin", (16, 16), 1, filters=4), []
    network.register_forward_pre_hook(lambda _, inputs: shown.append(inputs[0]))
    learner = Learner(network, lambda images: PIXELS[0 * images], Settings(epochs=9, lr=0.01, recipe=recipe), CPU)
    batch = Batch(np.array([0, 1, 3, 4]), matching=np.array([[0, 1]]), different=np.array([[1, 2]]))
    list(learner.train(0, [batch], TABLE))
    match, image, impostor, other = shown[0]
    assert torch.equal(image, impostor) == alike
    assert not torch.equal(image, match)
    assert not torch.equal(image, other)


@pytest.mark.parametrize(("epochs", "orientations"), [(6, 1), (30, 2), (None, 2)])
def test_a_short_run_is_not_reoriented(tmp_path, epochs, orientations):
    for name, pixels in zip(TABLE["identity"], PIXELS, strict=True):
        (tmp_path / name).mkdir(exist_ok=True)
        Image.fromarray(pixels[..., 0]).save(tmp_path / name / f"{pixels.sum()}.png")
    settings, _ = choose_network(Settings(epochs=epochs), load_catalog(str(tmp_path)), CPU, None)
    assert settings.orientations == orientations


def test_an_arcface_run_resumes_after_a_merge_with_every_centre_in_its_place(tiny_data, tmp_path):
    run = train_here((tmp_path, quick_settings(tiny_data, loss="arcface", epochs=2, val_fraction=0, size="16")))
    before = Checkpoint.read(run.checkpoint_file(2)).groups["loss"]["centres"].flatten(1)
    firsts = read_images(run).sort_values("identity").drop_duplicates("identity").index.tolist()
    add_verdict(run, "same", *firsts[:2])
    train_here(run, epochs=3)
    after = Checkpoint.read(run.checkpoint_file(3)).groups["loss"]["centres"].flatten(1)
    assert read_epochs(run)["labels_version"].tolist() == [0, 0, 1]
    assert not torch.equal(after, before)
    assert (normalize(after) @ normalize(before).T).argmax(dim=1).tolist() == list(range(len(firsts)))


def test_only_upright_batches_renew_the_costs_but_all_have_theirs_recorded(tiny_data, tmp_path, monkeypatch):
    trained, renewed = [], []
    train, update = Learner.train, PairMiner.update

    def listen_to_training(learner, epochs_done, batches, labelled):
        for batch, step in zip(batches, train(learner, epochs_done, batches, labelled), strict=True):
            trained.append((batch.images.tolist(), step.upright))
            yield step

    def listen_to_updates(pair_miner, indices, embeddings):
        renewed.append(indices.tolist())
        update(pair_miner, indices, embeddings)

    monkeypatch.setattr(Learner, "train", listen_to_training)
    monkeypatch.setattr(PairMiner, "update", listen_to_updates)
    run = train_here((tmp_path, quick_settings(tiny_data, orientations=2, epochs=2, val_fraction=0)))
    assert renewed == [images for images, upright in trained if upright]
    assert 0 < len(renewed) < len(trained)
    assert read_epochs(run)["source"].tolist() == ["pass", "batches"]
    for epoch in (1, 2):
        results = read_results(run, epoch)
        assert np.isfinite([results["matching_cost"], results["different_cost"]]).all()
