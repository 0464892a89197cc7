"""RoBERTa's forward pass, written from its weights alone, to check an export against.

An exported folder is run by other people's code. If the model here has been edited, that code
would compute something else with the same weights, so the export must be refused.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from babylm.config import ModelConfig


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
