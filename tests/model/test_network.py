import pytest
import torch

from miner.model.network import new_network
from miner.runs.settings import Settings
from miner.training.augmentation import augment, reorient
from miner.training.learner import Cycle
from miner.training.losses import BatchLoss, Targets
from miner.training.optimisers import Muon

STILL = {"rotation": 0, "zoom": 0, "shift": 0, "colour": 0}


@pytest.mark.parametrize("size", [(16, 16), (64, 32), (50, 130), (300, 16)])
def test_the_builtin_network_takes_any_size(size):
    embeddings = new_network("builtin", size, 1)(torch.rand(3, 1, size[1], size[0]))
    torch.testing.assert_close(embeddings.norm(dim=1), torch.ones(3))


def test_images_are_mirrored_only_when_asked():
    torch.manual_seed(0)
    left_is_bright = torch.linspace(1, 0, 32).expand(64, 3, 16, 32)

    def mirrored(settings):
        images = augment(left_is_bright, settings)
        return (images[..., :16].mean(dim=(1, 2, 3)) < images[..., 16:].mean(dim=(1, 2, 3))).sum().item()

    assert mirrored(Settings()) == 0
    assert 16 < mirrored(Settings(flips=True)) < 48


def test_no_augmentation_changes_nothing():
    images = torch.rand(4, 3, 16, 32)
    torch.testing.assert_close(augment(images, Settings(**STILL)), images)


def test_rotation_keeps_a_circle_round_in_a_wide_image():
    y, x = torch.meshgrid(torch.arange(32) - 15.5, torch.arange(96) - 47.5, indexing="ij")
    blob = torch.exp(-(x**2 + y**2) / 40).expand(8, 1, 32, 96)
    torch.testing.assert_close(augment(blob, Settings(**STILL | {"rotation": 180})), blob, atol=0.02, rtol=0)


def test_the_batch_loss_neither_pulls_nor_pushes_another_view():
    embeddings = torch.nn.functional.normalize(torch.randn(6, 4, generator=torch.Generator().manual_seed(0)))
    no_pairs = torch.empty(0, 2, dtype=torch.long)
    one_identity = Targets(no_pairs, no_pairs, torch.zeros(6), torch.tensor([0, 0, 0, 1, 1, 1]))
    assert BatchLoss(4)(embeddings, one_identity) == 0

    views_apart = torch.eye(4)[[0, 0, 1, 1, 2, 2]]
    two_identities = Targets(no_pairs, no_pairs, torch.tensor([0, 0, 0, 0, 1, 1]), torch.tensor([0, 0, 1, 1, 0, 0]))
    assert BatchLoss(4)(views_apart, two_identities) < 1e-3
    assert BatchLoss(4)(views_apart, two_identities._replace(views=torch.zeros(6))) > 0.1


def test_a_later_cycle_warms_the_learning_rate_again():
    assert [Cycle(10, 30).share_of_peak(epoch) for epoch in (10, 11, 20, 25, 30)] == pytest.approx([0, 1, 1, 0.5, 0])


@pytest.mark.parametrize(("orientations", "width", "ways"), [(1, 4, 1), (2, 4, 2), (8, 4, 8), (8, 6, 4)])
def test_a_batch_is_reoriented_as_one(orientations, width, ways):
    torch.manual_seed(0)
    twins = (torch.arange(4 * width).view(4, width) / 100).expand(2, 1, 4, width)
    batches, upright = zip(*(reorient(twins, orientations) for _ in range(60)), strict=True)
    assert list(upright) == [torch.equal(batch, twins) for batch in batches]
    shown = torch.stack(batches)
    torch.testing.assert_close(shown[:, 0], shown[:, 1])
    assert len((100 * shown).round().unique(dim=0)) == ways


@pytest.mark.parametrize("shape", [(6, 20), (20, 6), (6, 5, 2, 2)])
def test_muon_steps_down_the_gradient_evenly_in_all_its_directions(shape):
    torch.manual_seed(0)
    weights = torch.nn.Parameter(torch.zeros(shape))
    left, _, right = torch.linalg.svd(torch.randn(shape).flatten(1), full_matrices=False)
    weights.grad = (left * torch.tensor([8, 4, 3, 2, 1, 0.5]) @ right).view(shape)
    Muon([weights], lr=0.1, weight_decay=0).step()
    steps = left.T @ weights.detach().flatten(1) @ right.T
    torch.testing.assert_close(steps, -0.1 * torch.eye(6), atol=0.035, rtol=0)
