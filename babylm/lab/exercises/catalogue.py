"""The exercises. Each names a real function, and has tests in tests/lab/exercises/."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Exercise:
    file: str  # inside babylm/
    function: str  # or Class.method
    hint: str
    command: str = "python train.py"  # It runs the student's code on the demo.


EXERCISES = {
    "masking": Exercise(
        "data/masking.py",
        "mask_tokens",
        "enclose(sequences, tokenizer) gives the flat ids, [T], and the lengths, [B], with <s> and "
        "</s>. Choose the places to hide, never those of <s>, </s> or <unk>. Every other token of "
        "a sequence must be as likely as the next, and the rate must be right on average, so round "
        "at random. Draw only from rng. Then return hide(...), which is below.",
    ),
    "attention": Exercise(
        "model/transformer.py",
        "manual_attention",
        "mask[b, i, j] is true where slot i may see slot j, in every head. Give the other scores "
        "-inf before the softmax. Return the output, [B, H, L, E], and the weights, [B, H, L, L]. "
        "The output uses dropout(weights, rate, training=True).",
    ),
    "block": Exercise(
        "model/transformer.py",
        "Block.forward",
        "If there are neighbours, first add self.neighbours(self.attention_norm(x), batch) to x. "
        'Then come attention and the feed-forward layer. With config.norm == "pre", each is x + '
        "drop(layer(norm(x))), and otherwise norm(x + drop(layer(x))). self.attention(x, batch, "
        "keep, maps) returns only the rows in keep, so take those rows of x to add to it.",
    ),
    "schedule": Exercise(
        "schedule.py",
        "Schedule.factor",
        "Count from the start of the whole schedule, which is self.before steps earlier, and ends "
        "self.after steps after this stage. A warm-up of 4 gives 1/4, 2/4, 3/4 and 1. With "
        "self.decay, the 3 steps after it then get 3/3, 2/3 and 1/3. Without, they get 1.",
    ),
    "step": Exercise(
        "training/loop.py",
        "train_step",
        "For each objective, get examples(step, rng), with the rng of generator(config.seed, "
        "stage.number, step, name). If it has negatives, pass them to draw_candidates. Make a "
        "labelled_batch of each of distributed.micro_batches. Inside own_random_state, with a seed "
        "of that batch's own, take weigh_candidates(objective.logits(model, batch), examples), and "
        "their cross-entropy, as a mean over all the labels of the examples, and not of that "
        "micro-batch. Give it, times the objective's weight(), to optimizer.backward. Call "
        "optimizer.step once, with the schedule's factor. Return a tensor of the unweighted "
        "losses, without their gradients.",
    ),
    "pll": Exercise(
        "evaluation/scoring.py",
        "pll",
        "ids has <s> and </s>, which are shown but never asked for. Return a Question for each "
        "other token: the ids with only that token replaced by tokenizer.mask, a list with its "
        "place, and a list with the token itself.",
        "python train.py && python evaluate.py pairs --scoring pll",
    ),
    "corruption": Exercise(
        "data/swaps.py",
        "swap_words",
        "The items of the text have one space between them. Swap two neighbours that differ, and "
        "are both words by is_word, though never n't. Make from one swap up to rate times the "
        "number of words, and move no word twice. Return None if no swap is possible. Draw only "
        "from rng.",
        "python train.py --set word_order.enabled=true",
    ),
    "trigram": Exercise(
        "lab/ngrams.py",
        "NGram._probabilities",
        "The formula is at the top of this file, and D is _DISCOUNT. With V = self._base, "
        "asked % V**n keeps an n-gram's last n tokens, and // V drops its last one. "
        "reversed(self._tables) goes from n = 1 upwards, each as (grams, counts, contexts, totals, "
        "kinds), which _look_up reads. Start from 1 / V. A context that was never heard leaves the "
        "probability as it was.",
    ),
}
