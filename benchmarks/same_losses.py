"""Do our training steps give the losses of transformers' RobertaForMaskedLM?

Both start from the same weights at BabyBERTa's size, and get the same batches and masks, in float32
and without dropout. Ours takes its steps as train.py does. Theirs takes them in the plain loop
below, with torch's AdamW and transformers' own schedule. Our encoder has no token-type embedding,
so theirs stays at zero.
"""

import argparse

import torch
from common import processor, rival, stepper
from torch.nn.utils.rnn import pad_sequence
from transformers import get_linear_schedule_with_warmup

from babylm.config import Config
from babylm.data.sequences import IGNORE
from babylm.hardware import Hardware
from babylm.seeds import generator
from babylm.settings import override
from babylm.training.objectives import MaskedWords

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--corpus", default="aochildes")
parser.add_argument("--steps", type=int, default=200)
args = parser.parse_args()

# The run is one stage of just these steps, so that they cover the warm-up and the whole decay.
warmup = args.steps // 10
changes = {"data.corpus": args.corpus, "data.age_edges": "0,6", "model.dropout": 0}
changes |= {"training.steps": args.steps, "training.warmup": warmup}
config = override(Config(), changes)
our_step, trained, stage, _ = stepper(config, Hardware(torch.device("cpu")))
objective, pad = MaskedWords(config, stage, trained.tokenizer), trained.tokenizer.pad

model = rival(trained)[0].train()
model.roberta.embeddings.token_type_embeddings.requires_grad_(False)
settings = config.training
optimizer = torch.optim.AdamW(
    model.parameters(), settings.learning_rate, eps=settings.adam_epsilon, weight_decay=0
)
schedule = get_linear_schedule_with_warmup(optimizer, warmup, args.steps)
rise = schedule.lr_lambdas[0]
# Their warm-up starts from a rate of 0, and ours from the step after that.
schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: rise(n + 1 if n < warmup else n))

ours, theirs = [], []
for step in range(args.steps):
    ours.append(our_step(step).item())
    batch = objective.examples(step, generator(config.seed, stage.number, step, "masked"))
    ids, labels = (
        pad_sequence(list(torch.tensor(x).long().split(batch.lengths.tolist())), True, fill)
        for x, fill in ((batch.ids, pad), (batch.labels, IGNORE))
    )
    loss = model(input_ids=ids, attention_mask=ids != pad, labels=labels).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), settings.clip)
    optimizer.step()
    schedule.step()
    optimizer.zero_grad()
    theirs.append(loss.item())

largest = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
print(processor())
print(f"Over {args.steps} steps, our loss goes from {ours[0]:.4f} to {ours[-1]:.4f}.")
print(
    f"Theirs goes from {theirs[0]:.4f} to {theirs[-1]:.4f}. They differ by {largest:.1e} at most."
)
