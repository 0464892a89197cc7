"""The LSTM (Hochreiter and Schmidhuber 1997), this field's other standard learner.

It reads a sentence one token at a time, and carries a memory along. For masked training it also
reads from right to left. It shares the Transformer's embeddings and output head, so the two
differ only in how they use the context. It uses model.layers, width and dropout.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import Config, ModelConfig
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import Batch
from babylm.model.dropout import dropout
from babylm.model.transformer import LanguageModelHead, TokenTable, initialise
from babylm.seeds import derive_seed


class Recurrence(nn.Module):
    """One direction of one layer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(width, 4 * width)
        self.from_state = nn.Linear(width, 4 * width)

    def forward(self, x: Tensor, continues: Tensor) -> Tensor:
        """[B, L, D] -> [B, L, D]. `continues`, [B, L, 1], is 0 where a new utterance starts."""
        state = memory = x.new_zeros(x.size(0), x.size(2))  # [B, D]
        states = []
        for now, carried in zip(self.from_input(x).unbind(1), continues.unbind(1), strict=True):
            state, memory = state * carried, memory * carried
            write, forget, content, show = (now + self.from_state(state)).chunk(4, dim=-1)
            # The 1 makes a new model remember more than it forgets (Jozefowicz et al. 2015).
            memory = (forget + 1).sigmoid() * memory + write.sigmoid() * content.tanh()
            state = show.sigmoid() * memory.tanh()
            states.append(state)
        return torch.stack(states, dim=1)


class Layer(nn.Module):
    """As in a Transformer's block, what the layer finds is added to its input."""

    def __init__(self, config: ModelConfig, both_ways: bool) -> None:
        super().__init__()
        self.rate = config.dropout
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.forwards = Recurrence(config.width)
        self.backwards = Recurrence(config.width) if both_ways else None

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        normed = self.norm(x)
        continues = (batch.positions > 0)[..., None].to(x.dtype)  # [B, L, 1]
        found = self.forwards(normed, continues)
        if self.backwards is not None and not batch.causal:
            # Read backwards, a token continues an utterance if the token after it does.
            found = found + self.backwards(normed.flip(1), continues.roll(-1, 1).flip(1)).flip(1)
        return x + dropout(found, self.rate, self.training)


class LSTM(nn.Module):
    def __init__(self, config: Config, tokenizer: Tokenizer) -> None:
        super().__init__()
        masked = config.next_token.share < 1
        self.tokens = TokenTable(config.model, tokenizer)
        self.blocks = nn.ModuleList(Layer(config.model, masked) for _ in range(config.model.layers))
        self.word_head = LanguageModelHead(config.model, tokenizer.size)
        initialise(self, config.model.init_std, derive_seed(config.seed, "weights"))

    def forward(self, batch: Batch) -> Tensor:
        """Logits, [K, V], at the kept positions."""
        table = self.tokens()  # [V, D]
        x = F.embedding(batch.ids, table)  # [B, L, D]
        for block in self.blocks:
            x = block(x, batch)
        return self.word_head(x[batch.keep], table, batch.candidates)
