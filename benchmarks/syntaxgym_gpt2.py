"""`contrasts` against the outside: Hu et al. (2020) have 78.4 for GPT-2, over 31 suites."""

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import babylm

NOT_IN_THEIR_MEAN = ("all", "fgd-embed3", "fgd-embed4", "nn-nv-rpl")


class GPT2:
    def __init__(self, name: str = "openai-community/gpt2") -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name).eval()

    @torch.no_grad()
    def surprisal(self, texts: list[str]) -> list[float]:
        """Most texts begin another one, so one pass over the longer gives the surprisal of both."""
        ids = [tuple(self.tokenizer(self.tokenizer.bos_token + text).input_ids) for text in texts]
        known: dict[tuple[int, ...], float] = {}
        for tokens in sorted(ids, key=len, reverse=True):
            if tokens not in known:
                shown = torch.tensor(tokens)
                logits = self.model(shown[None, :-1]).logits[0]
                nats = torch.nn.functional.cross_entropy(logits, shown[1:], reduction="none")
                known |= {tokens[: n + 2]: total for n, total in enumerate(nats.cumsum(0).tolist())}
        return [known[tokens] for tokens in ids]


rows = babylm.evaluate(GPT2(), "contrasts", data="syntaxgym")
scores = {row["subset"]: row["value"] for row in rows if row["metric"] == "accuracy"}
print({suite: round(score, 3) for suite, score in scores.items()})
theirs = [score for suite, score in scores.items() if suite not in NOT_IN_THEIR_MEAN]
print(f"The mean over {len(theirs)} suites is {np.mean(theirs):.1%}.")
