"""Fung et al.'s objective: a head on <s> says whether a text's words are in order."""

import numpy as np
from torch import Tensor

from babylm.data.sequences import IGNORE, Examples, enclose
from babylm.data.swaps import CORRUPTIONS
from babylm.model.batch import Batch
from babylm.model.transformer import Model
from babylm.training.objectives import Objective


class WordOrder(Objective):
    """Were words swapped? Half of the texts have swaps, and none has masks (Fung et al.)."""

    def weight(self) -> float:
        return self.config.word_order.weight if self.config.word_order.enabled else 0.0

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        settings, train = self.config.word_order, self.stage.train
        size = settings.batch_size or self.config.training.batch_size
        short, texts, errors = settings.short_tokens, [], []
        for _ in range(20 * size):  # a batch falls short only if hardly any text can be corrupted
            chunk = rng.random() < settings.chunk_share or not len(train.utterances)
            source = train.sequences if chunk else train.utterances
            ids = source[int(rng.integers(len(source)))]
            if not chunk and short and rng.random() > short / len(ids):
                continue  # one swap stands out more in a short sentence, which also costs less
            text = self.tokenizer.decode(ids)
            corrupted = CORRUPTIONS[settings.corruption](text, rng, settings.swap_rate)
            if corrupted is not None:  # otherwise `hi` would be known to be right by its length
                errors.append(rng.random() < 0.5)
                texts.append(corrupted if errors[-1] else text)
            if len(texts) == size:
                break
        sequences = self.tokenizer.encode_normal(texts)
        fits = sequences.lengths <= self.config.model.max_length
        ids, lengths = enclose(sequences.take(fits), self.tokenizer)
        labels = np.full_like(ids, IGNORE)
        labels[ids == self.tokenizer.bos] = np.array(errors)[fits]
        return Examples(ids, lengths, labels)

    def logits(self, model: Model, batch: Batch) -> Tensor:
        return model.order_logits(batch)
