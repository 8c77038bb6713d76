"""Every Python snippet of the manual runs, given the names that a reader would have."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from pytorch_metric_learning.losses import ContrastiveLoss
from torch.utils.data import DataLoader, Subset
from torchvision import datasets, transforms

import miner
from miner.cli import main
from tests.sample_data import run_python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPETS = {
    f"{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), 1)
}


def readers_names(folder):
    dataset = datasets.ImageFolder(folder, transforms.Compose([transforms.Resize((32, 32)), transforms.ToTensor()]))
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3072, 8))
    embed = torch.no_grad()(lambda model, items: torch.cat([model(batch) for batch, _ in DataLoader(items, 256)]))
    return {
        **{"miner": miner, "np": np, "torch": torch, "Subset": Subset, "DataLoader": DataLoader},
        "dataset": dataset,
        "labels": [dataset.classes[label] for label in dataset.targets],
        "paths": [path for path, _ in dataset.samples],
        "model": model,
        "embed": embed,
        "embeddings": embed(model, dataset).numpy(),
        "cost": np.random.default_rng(0).random((len(dataset), len(dataset))),
        "loss_function": ContrastiveLoss(),
        "train_one_epoch": lambda model, monitor: monitor.next_epoch(),
    }


def trainers_names(dataset):
    import lightning
    from transformers import Trainer, TrainingArguments

    from examples import with_hugging_face, with_lightning

    arguments = TrainingArguments("model", num_train_epochs=2, per_device_train_batch_size=64, use_cpu=True)
    trainer = Trainer(with_hugging_face.Siamese(), arguments, with_hugging_face.collate, dataset)
    return {"lightning": lightning, "module": with_lightning.Siamese(), "trainer": trainer}


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_runs(name, tiny_data, trained_run, tmp_path, monkeypatch):
    code = SNIPPETS[name]
    monkeypatch.chdir(tmp_path)
    if "from embed import" in code:  # it runs beside an exported model, without Pair Miner
        assert main(["export", str(trained_run.folder), "-o", "model"]) == 0
        shutil.copy(tiny_data / "id00" / "0.png", "model/photo.jpg")
        run_python(code, cwd="model")
    elif "run_page(" in code:  # a page's script
        from streamlit.testing.v1 import AppTest

        monkeypatch.setenv("PAIR_MINER_RUNS", str(trained_run.folder.parent))
        app = AppTest.from_string(code, default_timeout=60).run()
        assert not app.exception and app.get("bidi_component")
    else:
        names = readers_names(tiny_data)
        exec(code, names | (trainers_names(names["dataset"]) if name.startswith("trainers") else {}))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists() and (not anchor or anchor in anchors(file)), f"{target}#{anchor}"
