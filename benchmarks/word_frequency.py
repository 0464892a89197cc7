"""Rarity against children's ages, on all of Wordbank's words, to set beside Portelance et al.'s.

python benchmarks/word_frequency.py childes wordbank
"""

import sys

import numpy as np

from babylm.config import DataConfig
from babylm.data.downloads import locate
from babylm.data.prepare import prepare
from babylm.evaluation.statistics import partial_r, spearman
from babylm.lab.acquisition import WordFinder, concreteness_ratings
from babylm.lab.wordbank import CLASSES, read_words

corpus, table = sys.argv[1:]
data = prepare(DataConfig(corpus=corpus))
words = [word for word in read_words(locate(table))[0] if word.kind in CLASSES]  # as theirs are
finder = WordFinder(data.utterances, data.tokenizer)
ratings = concreteness_ratings("concreteness", words)
rarity = -np.log1p([len(finder.find(word.forms)) for word in ratings])
months, kinds = np.array([w.months for w in ratings]), np.array([w.kind for w in ratings])
controls = np.column_stack([kinds[:, None] == np.unique(kinds), list(ratings.values())])
nouns = spearman(rarity[kinds == "nouns"], months[kinds == "nouns"])
print(f"{len(ratings)} words: Spearman {spearman(rarity, months):.2f},", end=" ")
print(f"controlled {partial_r(rarity, months, controls):.2f}, nouns alone {nouns:.2f}")
