"""How does a published model do on a run's tests?

    python experiments/compare.py runs/lab distilbert/distilgpt2 HuggingFaceTB/SmolLM2-135M

Each model takes the tests of grammar that the run has taken, on the same items. Its scores are
saved beside the run's, and the run's report draws them as level lines. It needs transformers.
"""

import argparse
import csv
import os
import sys
from pathlib import Path

import torch
from tqdm import tqdm

import babylm

TESTS = ("zorro", "blimp", "pairs", "contrasts", "balanced")  # Any learner can take these.


class Published:
    """A model from the Hub or a folder, as a learner. It gets each text as it is."""

    def __init__(self, name: str, trust_remote_code: bool = False) -> None:
        import transformers

        options = {"trust_remote_code": trust_remote_code}
        config = transformers.AutoConfig.from_pretrained(name, **options)
        if getattr(config, "is_encoder_decoder", False):
            raise ValueError("It is an encoder-decoder, which gives no probability to a sentence.")
        encoders = transformers.models.auto.modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
        is_encoder = config.model_type in encoders and not getattr(config, "is_decoder", False)
        self.masked = is_encoder or "ForMaskedLM" in " ".join(config.architectures or [])
        auto = "AutoModelForMaskedLM" if self.masked else "AutoModelForCausalLM"
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.model = getattr(transformers, auto).from_pretrained(name, **options)
        self.model = self.model.float().to(self.device).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        self.longest = getattr(config, "max_position_embeddings", 512) - 2

    def surprisal(self, texts: list[str]) -> list[float | None]:
        by_length: dict[int, dict[str, list[int]]] = {}  # Texts of one length need no padding.
        for text in texts:
            ids = self.tokenizer(text, add_special_tokens=self.masked).input_ids
            if len(ids) <= self.longest:
                by_length.setdefault(len(ids), {})[text] = ids
        size = 1 if self.masked else 32
        batches = [
            list(same.items())[first : first + size]
            for same in by_length.values()
            for first in range(0, len(same), size)
        ]
        nats = {}
        with torch.no_grad():
            for batch in tqdm(batches, leave=False, disable=None):
                ids = torch.tensor([ids for _, ids in batch], device=self.device, dtype=torch.long)
                values = self.pll(ids[0]) if self.masked else self.next_tokens(ids)
                nats |= dict(zip((text for text, _ in batch), values.tolist(), strict=True))
        return [nats.get(text) for text in texts]

    def next_tokens(self, ids: torch.Tensor) -> torch.Tensor:
        """[N, length] -> [N]. The first token is predicted from the token that starts a text."""
        start = self.tokenizer.bos_token_id
        start = torch.full_like(ids[:, :1], self.tokenizer.eos_token_id if start is None else start)
        logits = self.model(torch.cat([start, ids[:, :-1]], dim=1)).logits
        return -logits.log_softmax(dim=-1).gather(-1, ids[..., None]).sum(dim=(1, 2))

    def pll(self, ids: torch.Tensor) -> torch.Tensor:
        """[length] -> [1]. Each token between the two special ones is masked in turn."""
        places = torch.arange(1, len(ids) - 1, device=self.device)
        copies = ids.repeat(len(places), 1)
        copies[places - 1, places] = self.tokenizer.mask_token_id
        logits = self.model(copies).logits[places - 1, places]
        return -logits.log_softmax(dim=-1)[places - 1, ids[places]].sum()[None]


def tests_taken(run: Path) -> dict[tuple[str, str, str, str], float]:
    """Each test's task, data, limit and options, with the run's accuracy at its last stage."""
    tests = {}
    for path in (run / "results" / f"{task}.csv" for task in TESTS):
        if path.exists():
            with path.open(encoding="utf-8-sig", newline="") as file:
                for row in csv.DictReader(file):
                    is_overall = (row["subset"], row["metric"]) == ("all", "accuracy")
                    if is_overall and row["value"] and not row.get("baseline"):
                        flags = (row.get(name, "") for name in ("data", "limit", "options"))
                        tests[(path.stem, *flags)] = float(row["value"])
    return tests


def find_data(task: str, name: str, given: list[Path]) -> str | Path | None:
    """A result names a file of yours only as folder/file, so it has to be looked for."""
    if "/" not in name:
        return None if name in (task, "synthetic", "") else name
    paths = [*given, Path("..", name), *Path().rglob(Path(name).name)]
    for path in paths:
        if path.exists() and path.resolve().as_posix().endswith(f"/{name}"):
            return path
    raise babylm.UserError(f"{name} is not under this folder. Give its path with --data.")


def compare(run: Path, name: str, label: str, data: list[Path], trust_remote_code: bool) -> None:
    tests = tests_taken(run)
    if not tests:
        raise babylm.UserError(f"{run} is no run with a test of grammar. Run evaluate.py first.")
    try:
        learner = Published(name, trust_remote_code)
    except ImportError as error:
        raise babylm.UserError(f"{error}. Run: pip install transformers") from None
    except (OSError, ValueError) as error:
        raise babylm.UserError(f"{name} did not load: {str(error).splitlines()[0]}") from None
    for (task, test, limit, options), ours in tests.items():
        flags = dict(option.split("=", 1) for option in options.split("; ") if option)
        flags["limit"] = int(limit) if limit else None
        try:
            flags["data"] = find_data(task, test, data)
            rows = babylm.evaluate(learner, task, save_in=run, name=label, **flags)
        except babylm.UserError as error:
            print(f"Skipped {task}. {error}", file=sys.stderr)
            continue
        [theirs] = (r["value"] for r in rows if (r["subset"], r["metric"]) == ("all", "accuracy"))
        what = (test or task) + (f", limit {limit}" if limit else "")
        print(f"{what}: {label} has {theirs:.1%}, and the run has {ours:.1%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a name on the Hub, or a folder")
    parser.add_argument("--data", type=Path, nargs="+", default=[], help="the run's own test files")
    parser.add_argument("--trust-remote-code", action="store_true", help="run a model's own code")
    args = parser.parse_args()
    try:
        for model in args.models:
            label = os.path.relpath(model) if Path(model).exists() else model
            compare(args.run, model, label, args.data, args.trust_remote_code)
    except babylm.UserError as error:
        parser.exit(2, f"Error: {error}\n")
    print(f'To draw them: python evaluate.py report --run-dir "{args.run}"')
