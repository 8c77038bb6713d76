import json
import os
import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import torch

from miner.errors import InputError
from miner.model import pretrained
from miner.model.checkpoints import Checkpoint
from miner.model.network import new_network, restored_network
from miner.runs.settings import read_settings
from tests.sample_data import quick_settings, run_python, train_here, write_timm_folder

OWN = "tests.model.own_backbones"
IMAGES = torch.rand(3, 3, 32, 48, generator=torch.Generator().manual_seed(0))
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def through_a_file(network, folder):
    Checkpoint({"network": network.state_dict()}, {"architecture": asdict(network.architecture)}).write(
        folder / "saved"
    )
    return Checkpoint.read(folder / "saved").network().eval()


def transformers_model(kind):
    """A tiny model, and the features that its own authors would use."""
    library = pytest.importorskip("transformers")
    vision = TINY | {"image_size": 16, "patch_size": 8}
    if kind == "dinov2":
        model = library.Dinov2Model(library.Dinov2Config(**vision))
        return model, lambda pixels: model(pixels).pooler_output
    if kind == "vit classifier":
        model = library.ViTForImageClassification(library.ViTConfig(**vision))
        return model, lambda pixels: model.vit(pixels, interpolate_pos_encoding=True).last_hidden_state[:, 0]
    if kind == "clip":
        model = library.CLIPModel(library.CLIPConfig(vision_config=vision, text_config=TINY))
        return model, lambda pixels: model.vision_model(pixels, interpolate_pos_encoding=True).pooler_output
    model = library.ResNetForImageClassification(library.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1]))
    return model, lambda pixels: model.resnet(pixels).pooler_output


@pytest.mark.parametrize("kind", ["dinov2", "vit classifier", "clip", "resnet classifier"])
def test_a_transformers_model_gives_its_own_features_and_is_restored_without_its_folder(kind, tmp_path):
    model, features = transformers_model(kind)
    model.eval().save_pretrained(folder := tmp_path / "model")
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.1, 0.2, 0.3], "image_std": 0.5}))
    network = new_network(str(folder), (48, 32), 1, dimensions=12).eval()
    assert (network.architecture.mean, network.architecture.std) == ([0.1, 0.2, 0.3], [0.5] * 3)
    torch.testing.assert_close(network.backbone(IMAGES), features(IMAGES))
    assert network.is_transformer == (kind != "resnet classifier")
    shutil.rmtree(folder)
    embeddings = through_a_file(network, tmp_path)(IMAGES)
    assert embeddings.shape == (3, 12)
    torch.testing.assert_close(embeddings, network(IMAGES))


def test_what_transformers_cannot_serve_is_named(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(InputError, match="a bert model, which does not take images"):
        new_network(str(tmp_path), (32, 32), 3)
    (tmp_path / "code_of_theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "theirs", "auto_map": {"AutoConfig": "code_of_theirs.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="custom code"):
        new_network(str(tmp_path), (32, 32), 3)
    assert not (tmp_path / "ran").exists()
    monkeypatch.setattr(pretrained, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install transformers"):
        new_network(str(tmp_path), (32, 32), 3)


@pytest.mark.parametrize("source", ["builtin", "timm"])
def test_a_checkpoint_that_names_no_source_is_restored(source, tmp_path):
    backbone = source if source == "builtin" else str(write_timm_folder(tmp_path / "timm"))
    network = new_network(backbone, (48, 32), 3).eval()
    notes = {name: value for name, value in asdict(network.architecture).items() if name != "source"}
    restored = Checkpoint({"network": network.state_dict()}, {"architecture": notes}).network().eval()
    assert restored.architecture.source == source
    torch.testing.assert_close(restored(IMAGES), network(IMAGES))


def test_a_users_function_is_used_as_written(tmp_path):
    network = new_network(f"{OWN}:awkward", (48, 32), 1).on(torch.device("cpu")).eval()
    images = IMAGES.contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(through_a_file(network, tmp_path)(images), network(images))
    assert network.resized((64, 64)).architecture.width == 64
    with pytest.raises(InputError, match="take 48x32 images, not 64x64"):
        new_network(f"{OWN}:unpooled", (48, 32), 3).resized((64, 64))
    with pytest.raises(InputError, match="function has changed since training"):
        restored_network(replace(network.architecture, backbone=f"{OWN}:unpooled"), network.state_dict())


@pytest.mark.parametrize(
    ("backbone", "cause"),
    [
        ("no_such_package.models:build", "cannot find the backbone's module no_such_package.*PYTHONPATH"),
        ("src/models.py:build", "a module and not a file: models:function"),
        ("./moved/away", "folder ./moved/away is not there"),
        ("os:getcwd", "standard library"),
        (f"{OWN}:missing", "no attribute 'missing'"),
        (f"{OWN}:broken", r"KeyError: 'weights' \(.*own_backbones.py, line \d+\)"),
        (f"{OWN}:no_module", "must return a torch.nn.Module, not int"),
        (f"{OWN}:gives_a_tuple", r"\(images, features\), but 2 images gave tuple"),
        (f"{OWN}:grey", "cannot take 32x32 images.*channels"),
    ],
)
def test_a_bad_backbone_is_named(backbone, cause):
    with pytest.raises(InputError, match=cause):
        new_network(backbone, (32, 32), 3)


@pytest.mark.parametrize(("on_path", "module"), [("shared/run", "carried"), ("", "shared.run.carried")])
def test_code_is_never_imported_from_a_runs_folder(on_path, module, tmp_path, monkeypatch):
    (run := tmp_path / "shared" / "run").mkdir(parents=True)
    (run / "run.sqlite").touch()
    for file in ("__init__.py", "carried.py"):
        (run / file).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path / on_path)
    with pytest.raises(InputError, match="never imported from a run"):
        new_network(f"{module}:build", (32, 32), 3)
    sys.modules.pop("shared", None)
    assert not (tmp_path / "ran").exists()


def test_the_example_trains_and_showing_its_run_imports_none_of_it(tiny_data, tmp_path):
    run = train_here(
        (tmp_path / "run", quick_settings(tiny_data, backbone="examples.own_backbone:build", batch_size=64))
    )
    assert read_settings(run.settings_file).dimensions == 256
    code = """
import sys
from streamlit.testing.v1 import AppTest
from miner.cli import main
assert all(main([command, sys.argv[1]]) == 0 for command in ("status", "pairs", "suspects"))
app = AppTest.from_file("app.py", default_timeout=120).run()
assert not app.exception and app.get("bidi_component")
assert not {"torch", "examples.own_backbone"} & set(sys.modules)
"""
    environment = os.environ | {"PAIR_MINER_RUNS": str(tmp_path)}
    run_python(code, run.folder, cwd=Path(__file__).parents[2], env=environment)


def test_a_transformer_is_fine_tuned_gently(tiny_data, tmp_path):
    transformers_model("dinov2")[0].save_pretrained(tmp_path / "model")
    run = train_here((tmp_path / "run", quick_settings(tiny_data, backbone=str(tmp_path / "model"), epochs=0)))
    assert read_settings(run.settings_file).lr == 3e-5
