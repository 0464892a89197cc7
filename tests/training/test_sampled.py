import torch
from helpers import CPU, SENTENCES, small_tokenizer, stage_of, tiny_model

from babylm.data.sequences import IGNORE
from babylm.model.batch import labelled_batch
from babylm.seeds import generator
from babylm.training.objectives import MaskedWords
from babylm.training.sampled import draw_sample, sampled_logits


def test_the_right_tokens_logit_is_exact_and_the_denominator_is_right_on_average():
    trained = tiny_model(small_tokenizer(), {"model.init_std": 0.2})
    objective = MaskedWords(trained.config, stage_of(SENTENCES, trained.config), trained.tokenizer)
    objective.negatives = 1
    examples = objective.examples(0, generator(0))
    batch, targets = labelled_batch(examples, CPU, rounded=True)
    exact, totals = trained.model(batch), []
    for seed in range(200):
        sample = draw_sample(examples, objective, generator(seed))
        logits, renumbered = sampled_logits(trained.model, objective, batch, targets, sample)
        totals.append(logits.exp().sum(dim=1))
    real = targets != IGNORE
    assert logits.size(1) == 128 < exact.size(1) and (renumbered != IGNORE).equal(real)
    torch.testing.assert_close(logits[real, renumbered[real]], exact[real, targets[real]])
    torch.testing.assert_close(
        torch.stack(totals).mean(0), exact.exp().sum(dim=1), rtol=0.05, atol=0
    )
