"""The advice for machines that these tests do not run on, from what torch and nvidia-smi say on them."""

import subprocess

import pytest
import torch

from miner.errors import InputError
from miner.model import devices, gpu_advice
from miner.model.capabilities import capabilities
from miner.model.devices import pick_device
from miner.model.gpu_advice import why_no_gpu

CUDA_13_TARGETS = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Makes this a Linux machine with no MPS, with the given card, driver and build of torch."""

    def become(card=(8, 6), driver="581.15", build="13.0", gpus=0, smi_says=None):
        def nvidia_smi(command, **options):
            if driver is None:
                raise FileNotFoundError(command[0])
            if smi_says or (card is None and "compute_cap" in command[1]):
                raise subprocess.CalledProcessError(2, command, smi_says or "not a valid field")
            row = "{}.{}".format(*card) if "compute_cap" in command[1] else f"GeForce, {driver}"
            return subprocess.CompletedProcess(command, 0, row + "\n")

        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(gpu_advice.subprocess, "run", nvidia_smi)
        monkeypatch.setattr(gpu_advice.platform, "system", lambda: "Linux")
        monkeypatch.setattr(gpu_advice, "_AMD_COMPUTE_DEVICE", tmp_path / "kfd")
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.version, "cuda", build)
        answers = {
            "is_available": gpus > 0,
            "device_count": gpus,
            "get_arch_list": CUDA_13_TARGETS,
            "get_device_capability": card,
            "get_device_name": "GeForce",
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *device, answer=answer: answer)

    return become


@pytest.mark.parametrize(
    ("facts", "said"),
    [
        ({"build": None}, ["built without CUDA. Run", "whl/cu130"]),
        ({"build": None, "card": (6, 1)}, ["built without CUDA. Run", "whl/cu126"]),
        ({"driver": "550.54.14"}, ["newer driver than 550.54.14. Run", "whl/cu126"]),
        ({"driver": "570.1", "card": (12, 0)}, ["Update the NVIDIA driver to 580", "whl/cu130"]),
        ({"driver": "470.57", "card": None}, ["Update the NVIDIA driver to 525", "whl/cu126"]),
        ({"gpus": 1, "card": (6, 1)}, ["no code for the GeForce. Run", "whl/cu126"]),
        ({"gpus": 1, "card": (3, 7)}, ["too old for any current build"]),
        ({"smi_says": "Failed to initialize NVML: Driver/library version mismatch\n"}, ["version mismatch. Restart"]),
        ({}, ["CUDA does not start"]),
    ],
)
def test_an_unused_gpu_is_explained(machine, facts, said):
    machine(**facts)
    assert pick_device("auto").type == "cpu"
    advice = why_no_gpu()
    assert advice.gpu_unused and all(words in advice.text for words in said)
    with pytest.raises(InputError) as refusal:
        pick_device("cuda")
    assert advice.text in str(refusal.value) and "--device auto" not in str(refusal.value)


def test_a_hidden_gpu_an_amd_gpu_and_none(machine, monkeypatch, tmp_path):
    machine()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "CUDA_VISIBLE_DEVICES='' hides it" in why_no_gpu().text
    machine(driver=None)
    assert not why_no_gpu().gpu_unused
    (tmp_path / "kfd").touch()
    assert "ROCm" in why_no_gpu().text


@pytest.mark.parametrize(("card", "fits"), [((7, 0), False), ((8, 9), True), ((10, 3), True), ((11, 0), False)])
def test_a_build_fits_later_cards_of_a_generation_that_it_has(machine, card, fits):
    machine(gpus=1, card=card)
    assert gpu_advice.cuda_build_fits(0) == fits


def test_ranks_take_a_gpu_each_from_the_one_named(machine, monkeypatch):
    machine(gpus=3)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    taken = []
    for rank in "01":
        monkeypatch.setenv("LOCAL_RANK", rank)
        taken.append(devices._own_gpu(first=1).index)
    assert taken == [1, 2]
    with pytest.raises(InputError, match="2 processes need a GPU each from cuda:2 on"):
        pick_device("cuda:2")


def test_mps_is_spared_what_it_gets_wrong():
    mps = capabilities(torch.device("mps"))
    assert not (mps.channels_last or mps.pinned_memory or mps.half_precision)


def test_an_unknown_or_absent_device_is_named(machine):
    machine()
    with pytest.raises(InputError, match="needs an Apple silicon Mac"):
        pick_device("mps")
    with pytest.raises(InputError, match="no device 'abacus'"):
        pick_device("abacus")
