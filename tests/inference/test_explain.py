import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch import nn

from miner.inference.explanation import explain_run_images
from miner.inference.heat import heat_maps
from miner.model.network import Architecture, Embedder, new_network
from tests.inference.commands import run_command

SMALL = {"num_classes": 0, "img_size": (64, 96)}
BACKBONES = {
    "builtin": lambda: new_network("builtin", (96, 64), 3, filters=8).backbone,
    "resnet": lambda: timm.create_model("test_resnet", num_classes=0),
    "convnext": lambda: timm.create_model("test_convnext", num_classes=0),
    "vit": lambda: timm.create_model("test_vit", patch_size=8, **SMALL),
    "swin": lambda: timm.create_model(
        "swin_tiny_patch4_window7_224", embed_dim=16, depths=(1, 1), num_heads=(1, 2), window_size=4, **SMALL
    ),
    "no feature map": lambda: nn.Sequential(nn.Flatten(), nn.Linear(3 * 64 * 96, 64)),
}


@pytest.mark.parametrize("kind", BACKBONES)
def test_the_shared_mark_is_hotter_than_the_background_and_than_an_unshared_mark(kind):
    torch.manual_seed(0)
    shape = Architecture("function", kind, {}, 96, 64, 3, [0.5] * 3, [0.25] * 3, 2)
    network = Embedder(shape, BACKBONES[kind]()).eval()
    red = torch.tensor([1.0, 0, 0])[:, None, None]
    marks = [(np.s_[..., 8:32, 64:88], red), (np.s_[..., 32:56, 8:32], 1 - red)]
    images = torch.full((4, 3, 64, 96), 0.1)  # with both marks, the first, the second and neither
    for other, (place, colour) in enumerate(marks, 1):
        images[0][place] = images[other][place] = colour
    with torch.no_grad():  # in place of training, the neck is fitted to give each mark a dimension
        features = network.backbone((images - 0.5) / 0.25)
        network.neck[0].weight.copy_(torch.linalg.pinv(features[1:3] - features[3]).T)
        network.neck[1].running_mean.copy_(network.neck[0](features[3]))
        embeddings = network(images)

    for other, (shared, unshared) in enumerate((marks, marks[::-1]), 1):
        similarity, heat = heat_maps(network, images[[0, other]])
        assert similarity == pytest.approx(float(embeddings[0] @ embeddings[other]), abs=1e-4)
        assert heat[0][shared[0]].mean() > max(heat[0][unshared[0]].mean(), 2 * heat[0].mean())


def test_the_command_draws_images_of_the_run_and_any_file(trained_run, tiny_data, tmp_path):
    copy = shutil.copy(tiny_data / "id03" / "0.png", tmp_path / "copy.png")
    arguments = "explain", trained_run.folder, "id03/0.png", copy, "-o"
    for _ in range(2):
        report = json.loads(run_command(*arguments, tmp_path / "why.png", "--json").out)
    assert report["similarity"] == pytest.approx(1) and np.array(report["heat"]).max(axis=(1, 2)).tolist() == [1, 1]
    drawn = np.asarray(Image.open(tmp_path / "why.png"))
    seen = np.asarray(Image.open(copy).resize((32, 32), Image.Resampling.BILINEAR))
    assert drawn.shape == (768, 768, 3) and np.array_equal(drawn[:384:12, 384::12], seen)

    assert "is an input" in run_command(*arguments, copy, "--force", expect=2).err
    assert "--force" in run_command(*arguments, shutil.copy(copy, tmp_path / "other.png"), expect=2).err
    assert "such as id00/0.png" in run_command(*arguments[:3], "nobody.png", "-o", tmp_path / "x.png", expect=2).err


def test_an_explanation_can_be_shown_without_torch(trained_run):
    script = "import pickle, sys; pickle.load(sys.stdin.buffer).picture(); assert 'torch' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(explain_run_images(trained_run, 0, 7)), check=True
    )
