"""The format for any model: its weights, a copy of its source, and a wrapper for transformers.

transformers can load a model's code from its folder, but only from files that lie side by side.
So babylm/model/batch.py is copied as model_batch.py, and the imports are changed to match. The
copy is of the code as it is now, with any edit that a student has made.
"""

import ast
import copy
import importlib
import os
import re
import sys
from dataclasses import asdict
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import tokenizers
from tokenizers.processors import TemplateProcessing
from torch import Tensor, nn

from babylm.messages import UserError
from babylm.runs.checkpoint import without_paths
from babylm.runs.fingerprint import reference_logits, same_logits
from babylm.runs.roberta import as_json, common_files
from babylm.runs.trained import Trained
from babylm.source import AT_IMPORT

WRAPPER = "modeling_babylm"
NEEDED = ("babylm.model.registry", "babylm.model.batch", "babylm.settings")  # by the wrapper


def own_code_files(trained: Trained) -> dict[str, bytes]:
    """The folder's files, by name."""
    config, tokenizer = trained.config, trained.tokenizer
    modules = copy_of_source()
    modules["tokenizer_source"] = (
        '"""tokenizer.json again. A model is built from its tokenizer, before any file is read."""'
        f"\n\nSOURCE = {tokenizer.json!a}\n"
    )
    require_same_logits(trained, modules)
    wrapper = AT_IMPORT[f"lab/export/{WRAPPER}.py.template"].decode()
    wrapper += "".join(f"from .{name} import __doc__ as _\n" for name in modules)
    files = {f"{name}.py": text.encode() for name, text in (modules | {WRAPPER: wrapper}).items()}

    heads = ["MaskedLM"] if config.next_token.share < 1 else []
    heads += ["CausalLM"] if config.next_token.share > 0 else []
    classes = {"AutoConfig": "BabyLMConfig", "AutoModel": "BabyLMModel"}
    classes |= {f"AutoModelFor{head}": f"BabyLMFor{head}" for head in heads}
    ids = {"pad_token_id": tokenizer.pad, "bos_token_id": tokenizer.bos}
    ids |= {"eos_token_id": tokenizer.eos, "use_cache": False}
    settings = ids | {
        "model_type": "babylm",
        "architectures": [f"BabyLMFor{heads[0]}"],
        "auto_map": {auto: f"{WRAPPER}.{name}" for auto, name in classes.items()},
        "vocab_size": tokenizer.size,
        "hidden_size": config.model.width,
        "num_hidden_layers": config.model.layers,
        "num_attention_heads": config.model.heads,
        "max_position_embeddings": config.model.max_tokens,
        "tie_word_embeddings": False,  # Our model uses one table for both by itself.
        "babylm": asdict(without_paths(config)),
    }
    weights = {f"model.{name}": tensor for name, tensor in every_tensor(trained.model).items()}
    files |= common_files(trained, weights, tokenizer_json(trained))
    if "CausalLM" in heads:
        files["generation_config.json"] = as_json(ids)
    return files | {"config.json": as_json(settings)}


def every_tensor(model: nn.Module) -> dict[str, Tensor]:
    """With the buffers that a state_dict leaves out, which transformers would not compute again."""
    tensors = dict(model.named_buffers(remove_duplicate=False)) | model.state_dict()
    return {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}


def tokenizer_json(trained: Trained) -> str:
    """For a next-token model, a text gets only its <s>, so that `generate` can go on from it."""
    if not trained.causal:
        return trained.tokenizer.json
    bpe = tokenizers.Tokenizer.from_str(trained.tokenizer.json)
    special = [("<s>", trained.tokenizer.bos), ("</s>", trained.tokenizer.eos)]
    bpe.post_processor = TemplateProcessing("<s> $A", "<s> $A </s> $B", special)
    return str(bpe.to_str())


def copy_of_source() -> dict[str, str]:
    """The files that the wrapper needs, and all that they import, by their names in the folder."""
    needed, copies = list(NEEDED), {}
    for module in needed:
        source, imported = with_flat_imports(module)
        copies[flat_name(module)] = source
        needed += [name for name in imported if name not in needed]
    return copies


def flat_name(module: str) -> str:
    """babylm.model.batch -> model_batch"""
    return "_".join(module.split(".")[1:])


def source_of(module: str) -> str | None:
    content = AT_IMPORT.get("/".join(module.split(".")[1:]) + ".py")
    return None if content is None else content.decode("utf-8-sig")


def with_flat_imports(module: str) -> tuple[str, list[str]]:
    """A module's source with its imports from babylm changed, and the modules that those name."""
    source, imported = source_of(module) or "", []

    def flat_import(name: str, alias: str | None) -> str:
        """For `import babylm.a.b as c`, and for `from babylm.a import b`."""
        if not alias or source_of(name) is None:
            raise UserError(
                f"{module} imports {name} in a way that export cannot follow. Name the file and "
                "what you need from it, as in `from babylm.model.batch import Batch`."
            )
        imported.append(name)
        return f"from . import {flat_name(name)} as {alias}"

    for node in ast.walk(ast.parse(original := source)):
        if isinstance(node, ast.ImportFrom):
            package = module.split(".")[: -node.level] if node.level else []
            origin = ".".join([*package, *filter(None, [node.module])])
            if origin.partition(".")[0] != "babylm":
                continue
            if source_of(origin) is None:
                lines = [flat_import(f"{origin}.{a.name}", a.asname or a.name) for a in node.names]
            else:
                imported.append(origin)
                lines = [ast.unparse(ast.ImportFrom(flat_name(origin), node.names, level=1))]
        elif isinstance(node, ast.Import) and node.names[0].name.partition(".")[0] == "babylm":
            lines = [flat_import(alias.name, alias.asname) for alias in node.names]
        else:
            continue
        source = _replace_statement(source, ast.get_source_segment(original, node) or "", lines)
    return source, list(dict.fromkeys(imported))


def _replace_statement(source: str, statement: str, lines: list[str]) -> str:
    """Only where it starts a line, and is not the beginning of a longer statement."""
    whole = re.compile(rf"^(\s*){re.escape(statement)}(?=\s*(#|$))", re.MULTILINE)
    return whole.sub(lambda found: found[1] + "; ".join(lines), source)


def require_same_logits(trained: Trained, modules: dict[str, str]) -> None:
    """Import the copy, build the model from it, and compare that model's logits with ours."""
    config, package = trained.config, f"babylm_export_{os.urandom(4).hex()}"
    with TemporaryDirectory() as folder:
        for name, source in modules.items():
            Path(folder, f"{name}.py").write_bytes(source.encode())
        sys.modules[package] = module_from_spec(ModuleSpec(package, None, is_package=True))
        sys.modules[package].__path__ = [folder]
        try:
            registry = importlib.import_module(f"{package}.model_registry")
            if is_same := config.model.kind in registry.MODELS:
                model = registry.build_model(config, trained.tokenizer)
                found = model.load_state_dict(trained.model.state_dict(), strict=False)
                is_same = not (found.missing_keys or found.unexpected_keys)
        finally:
            for name in [name for name in sys.modules if name.startswith(package)]:
                del sys.modules[name]
    ours = reference_logits(copy.deepcopy(trained.model).cpu(), config, trained.tokenizer)
    if not (is_same and same_logits(reference_logits(model, config, trained.tokenizer), ours)):
        raise UserError(
            "A copy of babylm's files does not give this model, so part of it must be defined "
            "elsewhere, such as in a script or a notebook. Move that part into babylm/model/."
        )
