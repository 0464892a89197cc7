"""Shah's experiment on one page: train a small BabyBERTa one year of age at a time, and test it.

    python experiments/minimal.py

It takes ten seconds, on a toy corpus in which each of three years brings a new rule of grammar. The
loss jumps at the start of each year, because that year's words are new.

It calls the same functions as train.py, which would end with the same weights if you gave it these
settings. train.py adds logs, validation and checkpoints. It also reads other formats, and applies
the settings that filter or change the text.
"""

import csv
from pathlib import Path

import numpy as np
import torch

from babylm.config import Config, DataConfig, ModelConfig, TrainingConfig
from babylm.data.normal_form import normal_form
from babylm.data.stages import TRAIN, Utterances, hold_out, split_by_age, stage_of_age
from babylm.data.tokenizer import train_tokenizer
from babylm.evaluation.scoring import pair_accuracy
from babylm.hardware import Hardware
from babylm.model.transformer import Model
from babylm.training.loop import train_stage
from babylm.training.optimizer import Optimizer

TOY = Path(__file__).parents[1] / "data" / "samples" / "toy"

# Every setting that is not named here has the value in Shah's paper.
config = Config(
    data=DataConfig(corpus=str(TOY / "speech.csv"), tokenizer="train"),  # "train": learn a new one
    model=ModelConfig(layers=2, width=64, heads=4, feed_forward=128, dropout=0.0),
    training=TrainingConfig(batch_size=32, passes=20, learning_rate=3e-3, warmup=(0.1,)),
)
hardware = Hardware(torch.device("cpu"))

# 1. Read the utterances. Each has a text, the child's age, and the transcript that it comes from.
with open(config.data.corpus, encoding="utf-8") as file:
    rows = list(csv.DictReader(file))
texts = np.array([normal_form(row["text"]) for row in rows])
months = np.array([float(row["age_months"]) for row in rows])
transcript = np.array([int(row["transcript"]) for row in rows])

# 2. Hold some transcripts out, learn a tokenizer from the others, and make a stage of each year.
stage_number = stage_of_age(months, config.data)
part = hold_out(transcript, stage_number, config.data)  # for each utterance: TRAIN, or held out
tokenizer = train_tokenizer(texts[part == TRAIN].tolist(), config.data.vocab_size)
utterances = Utterances(tokenizer.encode(texts.tolist()), transcript, stage_number, part)
stages = split_by_age(utterances, tokenizer, config)

# 3. Read the test: pairs of a grammatical sentence and an ungrammatical one. Chance is 50%.
with open(TOY / "pairs.csv", encoding="utf-8") as file:
    pairs = [(row["sentence_good"], row["sentence_bad"]) for row in csv.DictReader(file)]

# 4. Train on each year in turn. Only the weights carry over: each year has a new optimizer.
# The scoring "pll" masks each token of a sentence in turn, and adds up their surprisals.
model = Model(config, tokenizer).to(hardware.device)
print(f"untrained: {pair_accuracy(model, tokenizer, pairs, 'pll'):.0%} of the pairs are right")
for stage in stages:
    optimizer = Optimizer(model, config.training, hardware)
    for step, losses in train_stage(model, optimizer, stage, tokenizer, config):
        if step % 200 == 0:  # `losses` has one value for each objective. Here there is just one.
            print(f"    step {step} of {stage.steps}: the loss is {losses.sum():.2f}")
    accuracy = pair_accuracy(model, tokenizer, pairs, "pll")
    print(f"after year {stage.number}: {accuracy:.0%} of the pairs are right")
