"""The LSTM (Hochreiter and Schmidhuber 1997), this field's other standard learner.

It reads a sentence one token at a time, and carries a memory along. For masked training it also
reads from right to left. It shares the Transformer's token table and word head, so that the two
differ only in how they bring the context to bear. It uses model.layers, width and dropout.
"""

import numpy as np
import torch
from torch import Tensor, nn

from babylm.config import Config, ModelConfig
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import Batch, to_device
from babylm.model.dropout import dropout
from babylm.model.transformer import TokenTable, WordHead, initialise
from babylm.seeds import derive_seed


def reading_order(lengths: np.ndarray, backwards: bool) -> list[np.ndarray]:
    """The flat places of every sentence's first token, then of every second token, and so on.

    The longest sentence comes first in each, so those that have ended drop off the end.
    """
    longest_first = np.argsort(-lengths, kind="stable")
    ends = lengths.cumsum()[longest_first]
    lengths = lengths[longest_first]
    steps = []
    for time in range(lengths[0]):
        places = ends - 1 - time if backwards else ends - lengths + time
        steps.append(places[lengths > time])
    return steps


class Recurrence(nn.Module):
    """One direction of one layer."""

    def __init__(self, width: int, backwards: bool) -> None:
        super().__init__()
        self.backwards = backwards
        self.from_input = nn.Linear(width, 4 * width)
        self.from_state = nn.Linear(width, 4 * width)

    def forward(self, x: Tensor, lengths: np.ndarray) -> Tensor:
        """[T, D] -> [T, D]"""
        steps = reading_order(lengths, self.backwards)
        order = to_device(np.concatenate(steps), x.device)
        inputs = self.from_input(x.index_select(0, order))  # [T, 4D]

        state = memory = x.new_zeros(len(lengths), x.size(1))  # [B, D]
        states = []
        for now in inputs.split([len(step) for step in steps]):
            reading = len(now)  # This many sentences have not ended yet.
            gates = now + self.from_state(state[:reading])
            write, forget, content, show = gates.chunk(4, dim=-1)  # [B, D] each
            # The 1 makes a new model remember more than it forgets (Jozefowicz et al. 2015).
            memory = (forget + 1).sigmoid() * memory[:reading] + write.sigmoid() * content.tanh()
            state = show.sigmoid() * memory.tanh()
            states.append(state)
        return torch.cat(states).index_select(0, order.argsort())


class Layer(nn.Module):
    """As in a Transformer's block, what the layer finds is added to its input."""

    def __init__(self, config: ModelConfig, both_ways: bool) -> None:
        super().__init__()
        self.rate = config.dropout
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.forwards = Recurrence(config.width, backwards=False)
        self.backwards = Recurrence(config.width, backwards=True) if both_ways else None

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        normed = self.norm(x)
        found = self.forwards(normed, batch.lengths)
        if self.backwards is not None and not batch.causal:
            found = found + self.backwards(normed, batch.lengths)
        return x + dropout(found, self.rate, self.training)


class LSTM(nn.Module):
    def __init__(self, config: Config, tokenizer: Tokenizer) -> None:
        super().__init__()
        masked = config.next_token.share < 1
        self.tokens = TokenTable(config.model, tokenizer)
        self.blocks = nn.ModuleList(Layer(config.model, masked) for _ in range(config.model.layers))
        self.word_head = WordHead(config.model, tokenizer.size)
        initialise(self, config.model.init_std, derive_seed(config.seed, "weights"))

    def forward(self, batch: Batch) -> Tensor:
        """Logits, [K, V], at the kept positions."""
        table = self.tokens()  # [V, D]
        x = table.index_select(0, batch.ids)  # [T, D]
        for block in self.blocks:
            x = block(x, batch)
        return self.word_head(x.index_select(0, batch.keep), table, candidates=batch.candidates)
