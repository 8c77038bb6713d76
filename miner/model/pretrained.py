"""Pretrained backbones from timm and transformers: by name, from the Hugging Face hub, or from a folder."""

import inspect
import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from miner.errors import InputError
from miner.model.architecture import Source
from miner.model.standalone import PartFeatures, PooledFeatures

IMAGENET_MEAN, IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
PARTS = 32


class Backbone(NamedTuple):
    """A module from images to features, and its part of the `Architecture`."""

    module: nn.Module
    source: Source
    name: str
    arguments: dict[str, Any]
    mean: list[float]
    std: list[float]
    parts: int = 0


def pretrained_backbone(name: str, width: int, height: int) -> Backbone:
    is_path = Path(name).is_absolute() or name.startswith((".", "~"))
    if is_path and not Path(name).is_dir():
        raise InputError(f"The backbone's folder {name} is not there, and training from its first weights needs it.")
    try:
        if not Path(name).is_dir() and "/" not in name:
            return _timm_by_name(name, width, height)
        place = name.removeprefix("hf-hub:").removeprefix("hf_hub:")
        config = _read_json(place, "config.json")
        if "architecture" in config:
            return _timm_from_files(place, config, width, height)
        if "model_type" in config:
            return _transformers_model(place)
        raise LookupError("its config.json is neither timm's nor transformers'")
    except InputError:
        raise
    except Exception as error:  # the hub's client, timm, transformers and the weight readers share no narrower type
        raise InputError(
            f"Cannot load the backbone {name} ({first_line(error)}). Without a download, use --backbone builtin, "
            "or give --backbone a folder that holds a timm or transformers model's config.json and weights."
        ) from error


def check_transformers_is_installed(name: str) -> None:
    if not find_spec("transformers"):
        raise InputError(f"The backbone {name} needs the transformers library. Run: pip install transformers")


def pixel_statistics(module: nn.Module) -> tuple[list[float], list[float]]:
    """The mean and standard deviation that a timm model declares, and ImageNet's for any other."""
    declared = getattr(module, "pretrained_cfg", {})
    return list(declared.get("mean", IMAGENET_MEAN)), list(declared.get("std", IMAGENET_STD))


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]


def _read_json(place: str, file: str) -> dict[str, Any]:
    """A file of a folder, or of the hub's `owner/model` or `owner/model@revision`."""
    if Path(place).is_dir():
        return json.loads(Path(place, file).read_bytes())
    from huggingface_hub import hf_hub_download

    repository, _, revision = place.partition("@")
    return json.loads(Path(hf_hub_download(repository, file, revision=revision or None)).read_bytes())


def _timm_by_name(name: str, width: int, height: int) -> Backbone:
    import timm

    if not timm.is_model(name):
        raise LookupError("timm has no model of that name, and there is no such folder")
    fixed_size = timm.get_pretrained_cfg(name, allow_unregistered=False).fixed_input_size  # type: ignore[union-attr]
    return _timm_model(name, name.partition(".")[0], {"img_size": [height, width]} if fixed_size else {})


def _timm_from_files(place: str, config: dict[str, Any], width: int, height: int) -> Backbone:
    arguments = dict(config.get("model_args") or {})
    if config.get("pretrained_cfg", config).get("fixed_input_size"):  # Older files have no such section.
        arguments["img_size"] = [height, width]
    return _timm_model(
        f"{'local-dir' if Path(place).is_dir() else 'hf-hub'}:{place}", config["architecture"], arguments
    )


def _timm_model(location: str, architecture: str, arguments: dict[str, Any]) -> Backbone:
    import timm

    arguments = arguments | {"num_classes": 0}
    if not _gives_parts(architecture, arguments):
        model = timm.create_model(location, pretrained=True, **arguments)
        return Backbone(model, "timm", architecture, arguments, *pixel_statistics(model))
    arguments |= {"dynamic_img_size": True, "dynamic_img_pad": True}
    model = timm.create_model(location, pretrained=True, **arguments)
    return Backbone(PartFeatures(model, PARTS), "timm", architecture, arguments, *pixel_statistics(model), PARTS)


def _gives_parts(architecture: str, arguments: dict[str, Any]) -> bool:
    """Whether it is a plain vision transformer, whose class token's attention finds the subject."""
    import timm
    from timm.layers import Attention, PatchEmbed
    from timm.models import VisionTransformer

    if architecture not in timm.list_models(module="vision_transformer"):
        return False
    model: Any = timm.create_model(architecture, **arguments, device="meta")
    is_plain = type(model) is VisionTransformer and type(model.patch_embed) is PatchEmbed
    return is_plain and model.has_class_token and all(type(getattr(b, "attn", None)) is Attention for b in model.blocks)


def _transformers_model(place: str) -> Backbone:
    check_transformers_is_installed(place)
    from transformers import MODEL_MAPPING, AutoConfig, AutoModel

    repository, _, revision = (place, "", "") if Path(place).is_dir() else place.partition("@")
    loading: dict[str, Any] = {"revision": revision or "main", "trust_remote_code": False}
    config = AutoConfig.from_pretrained(repository, **loading)
    config = getattr(config, "vision_config", config)  # CLIP and its like have a text model too.
    model_class: Any = MODEL_MAPPING[type(config)]
    if "pixel_values" not in inspect.signature(model_class.forward).parameters:
        raise InputError(f"The backbone {place} is a {config.model_type} model, which does not take images.")
    loading |= {"config": config, "dtype": torch.float32, "output_loading_info": True}
    model, report = AutoModel.from_pretrained(repository, **loading)
    options: dict[str, Any] = {}
    if any(key.startswith("pooler.") for key in report["missing_keys"]):  # A classifier's files have no pooler.
        options["add_pooling_layer"] = False
        model, report = AutoModel.from_pretrained(repository, **loading, **options)
    if 2 * len(report["missing_keys"]) > len(model.state_dict()):
        raise LookupError(f"its files lack most weights of a {type(model).__name__}")
    arguments = {"config": json.loads(config.to_json_string(use_diff=False)), "options": options}
    return Backbone(PooledFeatures(model), "transformers", place, arguments, *_processor_statistics(place))


def _processor_statistics(place: str) -> tuple[list[float], list[float]]:
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        processor = _read_json(place, "preprocessor_config.json")
    except FileNotFoundError, RemoteEntryNotFoundError:
        return IMAGENET_MEAN, IMAGENET_STD
    if not processor.get("do_normalize", True):
        return [0.0] * 3, [1.0] * 3
    mean, std = processor.get("image_mean") or IMAGENET_MEAN, processor.get("image_std") or IMAGENET_STD
    return np.broadcast_to(mean, 3).tolist(), np.broadcast_to(std, 3).tolist()
