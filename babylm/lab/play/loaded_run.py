"""A run's models at all its ages, with what each had heard, kept in memory for quick answers."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from babylm.data.doses import text_heard
from babylm.data.tokens import texts_of
from babylm.evaluation.heard import Heard
from babylm.evaluation.learner import Scorer, default_scoring
from babylm.evaluation.punctuation import Punctuation, punctuation_of
from babylm.evaluation.request import Request
from babylm.lab.ablate import mean_outputs
from babylm.lab.ngrams import NGram, ngram_for
from babylm.runs.trained import Trained


@dataclass
class LoadedRun:
    """Each list has an entry for each model. Each property is computed at its first use."""

    models: list[Trained]  # youngest first
    name: str = ""

    @property
    def last(self) -> Trained:
        return self.models[-1]

    @cached_property
    def request(self) -> Request:
        return Request.of(self.last)

    @cached_property
    def heard(self) -> Heard | None:
        """None if the run's text is not at hand."""
        return self.request.heard_if_at_hand(self.last)

    @cached_property
    def punctuation(self) -> Punctuation:
        return punctuation_of(self.last, self.request)

    @cached_property
    def scorers(self) -> list[Scorer]:
        return [Scorer(model, default_scoring(model)) for model in self.models]

    @cached_property
    def ages(self) -> list[str]:
        """What to call each model. In another order than by age, a stage has no age."""
        data = self.last.config.data
        stage_count = self.heard.about["stage_count"] if self.heard else len(data.age_edges) - 1

        def name(model: Trained) -> str:
            if not model.stage:
                return "untrained" if model.is_untrained else "as loaded"
            if stage_count == 1:
                return "trained"
            is_dated = data.order == "age"
            return f"age {data.age_edges[model.stage]:g}" if is_dated else f"stage {model.stage}"

        return list(map(name, self.models))

    @cached_property
    def word_counts(self) -> list[Counter[str]] | None:
        if not self.heard:
            return None
        return [self.heard.word_counts(model.stage or 0) for model in self.models]

    @cached_property
    def trigrams(self) -> list[NGram] | None:
        return [ngram_for(3, self.heard, model) for model in self.models] if self.heard else None

    @cached_property
    def head_means(self) -> list[Tensor]:
        """What a head puts out when it is switched off. See ablate.py."""
        return [mean_outputs(model, self.request) for model in self.models]

    @cached_property
    def speech(self) -> list[str]:
        """What each model heard that the one before it had not, as one string to search in.

        It has an utterance on each line, in the form that `searchable` gives.
        """
        assert self.heard
        texts, done = [], 0
        for model in self.models:
            new = [s for s in self.heard.stages if done < s.number <= (model.stage or 0)]
            parts = (texts_of(model.tokenizer, text_heard(s, self.heard.config)) for s in new)
            texts.append("\n".join(searchable(text) for part in parts for text in part))
            done = model.stage or 0
        return texts


def searchable(text: str) -> str:
    """Give every word a space of its own on each side, so that a search finds only whole words."""
    return f" {text.replace(' ', '  ')} "
