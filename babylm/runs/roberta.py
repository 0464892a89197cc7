"""RoBERTa's folder format, in and out: config.json, model.safetensors and tokenizer.json.

Our encoder computes what RoBERTa's does, and its weights differ in three ways. Queries, keys and
values are one matrix. Positions count from 0, not from the padding id + 1. And there is no token
type: RoBERTa adds the same type vector at every position, so on import it joins the positions.
"""

import copy
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import torch.nn.functional as F
from torch import Tensor

from babylm.config import Config, MaskingConfig, ModelConfig
from babylm.data.tokenizer import Tokenizer
from babylm.evaluation.scoring import evaluating
from babylm.files import File
from babylm.formats import RUN_FORMAT, migrate
from babylm.messages import UserError, import_extra
from babylm.model.batch import make_batch
from babylm.model.transformer import Model
from babylm.recipes import OUR_TRAINING
from babylm.runs.checkpoint import config_from_json, config_to_json, without_paths
from babylm.runs.trained import Origin, Trained
from babylm.seeds import generator

NAMES = {  # a part of our name -> theirs, applied in this order
    "encoder.tokens": "roberta.embeddings.word_embeddings",
    "encoder.positions": "roberta.embeddings.position_embeddings",
    "encoder.norm": "roberta.embeddings.LayerNorm",
    "encoder.blocks": "roberta.encoder.layer",
    "attention.output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "feed_forward.up": "intermediate.dense",
    "feed_forward.down": "output.dense",
    "feed_forward_norm": "output.LayerNorm",
    "word_head.norm": "lm_head.layer_norm",
    "word_head": "lm_head",
}
SIZES = {
    "layers": "num_hidden_layers",
    "width": "hidden_size",
    "heads": "num_attention_heads",
    "feed_forward": "intermediate_size",
    "dropout": "hidden_dropout_prob",
    "init_std": "initializer_range",
    "norm_epsilon": "layer_norm_eps",
}
POSITIONS = "roberta.embeddings.position_embeddings.weight"
TYPES = "roberta.embeddings.token_type_embeddings.weight"
NEEDS = {"norm": "post", "positions": "learned", "activation": "gelu", "endings": 0}
NEEDS |= {"neighbours": False, "head_layer": True}
ASSUMES = {"model_type": "roberta", "hidden_act": "gelu", "position_embedding_type": "absolute"}
ASSUMES_TOO = {"is_decoder": False, "tie_word_embeddings": True}


def their_names(name: str) -> list[str]:
    """One name, or three for queries, keys and values."""
    for ours, theirs in NAMES.items():
        name = name.replace(ours, theirs)
    parts = ("self.query", "self.key", "self.value") if ".qkv." in name else ("",)
    return [name.replace("qkv", part) for part in parts]


def fits_roberta(trained: Trained) -> bool:
    """Is it the papers' masked model, with no edit that RoBERTa's code would miss?"""
    settings = vars(trained.config.model)
    is_plain = isinstance(trained.model, Model) and all(settings[k] == NEEDS[k] for k in NEEDS)
    return is_plain and not trained.causal and _computes_as_roberta(trained)


def roberta_files(trained: Trained) -> dict[str, bytes]:
    """The folder's files by name, for a model that `fits_roberta`. It has no word-order head."""
    config, tokenizer = trained.config.model, trained.tokenizer
    weights = _their_weights(trained.transformer("RoBERTa's format"), config, tokenizer)
    settings = {theirs: vars(config)[ours] for ours, theirs in SIZES.items()} | ASSUMES
    settings |= {
        "architectures": ["RobertaForMaskedLM"],
        "attention_probs_dropout_prob": config.dropout,
        "max_position_embeddings": len(weights[POSITIONS]),
        "type_vocab_size": 1,
        "vocab_size": len(weights["lm_head.bias"]),
        "pad_token_id": tokenizer.pad,
        "bos_token_id": tokenizer.bos,
        "eos_token_id": tokenizer.eos,
        "babylm_unchanged": trained.config.masking.unchanged,  # which decides Zorro's scoring
    }
    files = common_files(trained, weights, tokenizer.json)
    if trained.origin:  # so that it is tested as its run is
        origin = {"format_version": RUN_FORMAT} | vars(trained.origin)
        origin |= {
            "config": config_to_json(without_paths(trained.origin.config)),
            "name": None,
            "folder": None,
        }
        files["babylm.json"] = as_json(origin)
    return files | {"config.json": as_json(settings)}


def common_files(trained: Trained, weights: dict[str, Tensor], tokenizer: str) -> dict[str, bytes]:
    """The weights and the tokenizer, as transformers expects them of any architecture."""
    conventions = {
        "tokenizer_class": "PreTrainedTokenizerFast",  # RobertaTokenizer would drop the normal form
        "model_max_length": trained.config.model.max_tokens,
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
        **{f"{name}_token": f"<{name}>" for name in ("mask", "pad", "unk")},
        **{"bos_token": "<s>", "cls_token": "<s>", "eos_token": "</s>", "sep_token": "</s>"},
    }
    safetensors = import_extra("safetensors.torch", "hub")
    return {
        "model.safetensors": safetensors.save(weights, metadata={"format": "pt"}),
        "tokenizer.json": tokenizer.encode(),
        "tokenizer_config.json": as_json(conventions),
    }


def as_json(values: dict[str, Any]) -> bytes:
    return (json.dumps(values, indent=2) + "\n").encode()


def _their_weights(model: Model, config: ModelConfig, tokenizer: Tokenizer) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {TYPES: torch.zeros(1, config.width)}
    for name, tensor in model.state_dict().items():
        if not name.startswith("order_head"):
            names = their_names(name)
            parts = (part.cpu().clone() for part in tensor.chunk(len(names)))
            weights |= dict(zip(names, parts, strict=True))
    unused = torch.zeros(tokenizer.pad + 1, config.width)
    weights[POSITIONS] = torch.cat([unused, weights[POSITIONS]])
    return weights


def _computes_as_roberta(trained: Trained) -> bool:
    """Run a long and a short sentence through our code and through RoBERTa's formulas."""
    config, tokenizer = trained.config.model, trained.tokenizer
    model = copy.deepcopy(trained.transformer("export")).cpu().double()
    longest = generator("export").integers(tokenizer.size, size=config.max_tokens)
    special = np.array([tokenizer.bos, tokenizer.mask, tokenizer.unk, tokenizer.eos])

    def agree_on(ids: np.ndarray) -> bool:
        batch = make_batch(ids, np.array([len(ids)]), np.arange(len(ids)), torch.device("cpu"))
        with evaluating(model):
            ours = model(batch)
        try:
            weights = _their_weights(model, config, tokenizer)
            theirs = roberta_logits(weights, config, torch.as_tensor(ids), tokenizer.pad + 1)
            return torch.allclose(ours, theirs, rtol=0, atol=1e-7)
        except (KeyError, RuntimeError):  # Its weights have other names or shapes than RoBERTa's.
            return False

    return agree_on(longest) and agree_on(special[: config.max_tokens])


def import_roberta(name: str, device: torch.device) -> Trained:
    """From a folder, or by name from the Hugging Face hub. The tokenizer keeps its conventions."""
    try:
        settings = json.loads(_text(_find(name, "config.json")))
        for key, value in (ASSUMES | ASSUMES_TOO).items():
            if settings.get(key, value) != value:
                raise UserError(
                    f"{name} has {key}={settings[key]}, and --model runs only RoBERTa, which has "
                    f"{value}. To test it beside a run: python experiments/compare.py RUN {name}"
                )
        converted = _convert(settings, _weights(name), device, _tokenizer(name))
        return Trained(*converted, origin=_origin(Path(name).expanduser() / "babylm.json"))
    except UserError:
        raise
    except Exception as error:  # safetensors and tokenizers raise no narrower kind
        cause = f"{type(error).__name__}: {str(error).splitlines()[0][:200]}"
        raise UserError(f"{name} is not a whole RoBERTa masked language model ({cause}).") from None


def _convert(
    settings: dict[str, Any], theirs: dict[str, Tensor], device: torch.device, tokenizer: Tokenizer
) -> tuple[Model, Tokenizer, Config]:
    offset = settings.get("pad_token_id", 1) + 1
    theirs[POSITIONS] = theirs[POSITIONS][offset:].float() + theirs[TYPES][0].float()
    sizes = {ours: settings[name] for ours, name in SIZES.items()}
    config = Config(
        recipe="imported",
        model=ModelConfig(**sizes, max_tokens=len(theirs[POSITIONS])),
        masking=MaskingConfig(unchanged=settings.get("babylm_unchanged", 0.1)),
        training=OUR_TRAINING,
    )
    theirs.setdefault("lm_head.bias", theirs.get("lm_head.decoder.bias"))  # type: ignore[arg-type]
    tokenizer.size = max(tokenizer.size, len(theirs["lm_head.bias"]))  # a vocabulary may be padded
    model = Model(config, tokenizer)
    names = model.state_dict()
    model.load_state_dict({n: torch.cat([theirs[part] for part in their_names(n)]) for n in names})
    return model.to(device).eval(), tokenizer, config


def _text(path: Path) -> str:
    return "\n".join(File.at(path).lines())


def _origin(path: Path) -> Origin | None:
    if not path.is_file():
        return None
    values = migrate("export", json.loads(_text(path)), path)
    values["config"] = config_from_json(values["config"], path)
    return Origin(**values)


def _weights(name: str) -> dict[str, Tensor]:
    """From safetensors or torch's own format, whole or in shards."""
    kinds = ("model.safetensors", "pytorch_model.bin")
    paths = [_find(name, *kinds, *(f"{kind}.index.json" for kind in kinds))]
    if paths[0].suffix == ".json":
        shards = set(json.loads(_text(paths[0]))["weight_map"].values())
        paths = [_find(name, Path(shard).name) for shard in sorted(shards)]
    weights: dict[str, Tensor] = {}
    for path in paths:
        if path.suffix == ".safetensors":
            weights |= import_extra("safetensors.torch", "hub").load_file(path)
        else:
            weights |= torch.load(path, map_location="cpu", weights_only=True)  # runs no code
    return weights


def _tokenizer(name: str) -> Tokenizer:
    path = _find(name, "tokenizer.json", "vocab.json")
    if path.name == "tokenizer.json":
        return Tokenizer(_text(path))
    conventions = {}
    with suppress(UserError):
        conventions = json.loads(_text(_find(name, "tokenizer_config.json")))
    merges, spaced = str(_find(name, "merges.txt")), conventions.get("add_prefix_space", False)
    return Tokenizer(tokenizers.ByteLevelBPETokenizer(str(path), merges, spaced).to_str())


def _find(name: str, *files: str) -> Path:
    """The first of the files that the folder, or the hub, has."""
    errors = []
    for file in files:
        try:
            return _find_one(name, file)
        except UserError as error:
            errors.append(error)
    raise errors[0]


def _find_one(name: str, file: str) -> Path:
    folder = Path(name).expanduser()
    if folder.exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        if not (folder / file).is_file():
            raise UserError(f"{name} has no {file}. Give a RoBERTa folder, or a run's --run-dir.")
        return folder / file
    hub = import_extra("huggingface_hub", "hub")
    try:
        return Path(hub.hf_hub_download(name, file))
    except Exception as error:  # which kinds depends on the hub's version and its HTTP client
        raise UserError(
            f"{name} is not a folder, and the hub did not give its {file} "
            f"({type(error).__name__}). Check the name and the connection."
        ) from None


# RoBERTa's forward pass, written from its weights alone, to check an export against.
#
# An exported folder is run by other people's code. If the model here has been edited, that code
# would compute something else with the same weights, so the export must bring its own.


def roberta_logits(
    weights: dict[str, Tensor], config: ModelConfig, ids: Tensor, first_position: int
) -> Tensor:
    """[L] ids of one sentence -> [L, V]"""

    def linear(name: str, x: Tensor) -> Tensor:
        return F.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name: str, x: Tensor) -> Tensor:
        scale, shift = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return F.layer_norm(x, [config.width], scale, shift, config.norm_epsilon)

    def heads(name: str, x: Tensor) -> Tensor:
        return linear(name, x).unflatten(1, (config.heads, -1)).transpose(0, 1)

    table = weights["roberta.embeddings.word_embeddings.weight"]
    positions = weights["roberta.embeddings.position_embeddings.weight"]
    x = table[ids] + positions[first_position + torch.arange(len(ids))]
    x = norm("roberta.embeddings.LayerNorm", x)
    for number in range(config.layers):
        layer = f"roberta.encoder.layer.{number}"
        q, k, v = (heads(f"{layer}.attention.self.{n}", x) for n in ("query", "key", "value"))
        y = F.scaled_dot_product_attention(q, k, v).transpose(0, 1).flatten(1)
        y = linear(f"{layer}.attention.output.dense", y)
        x = norm(f"{layer}.attention.output.LayerNorm", x + y)
        y = linear(f"{layer}.output.dense", F.gelu(linear(f"{layer}.intermediate.dense", x)))
        x = norm(f"{layer}.output.LayerNorm", x + y)
    x = norm("lm_head.layer_norm", F.gelu(linear("lm_head.dense", x)))
    return F.linear(x, table, weights["lm_head.bias"])
