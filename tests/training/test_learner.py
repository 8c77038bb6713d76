import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import normalize

from miner import PairMiner, PairSampler
from miner.model.network import new_network
from miner.runs.settings import Settings
from miner.training.learner import Learner
from miner.training.losses import ArcFaceLoss, Loss, SubCentreArcFaceLoss, Targets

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
