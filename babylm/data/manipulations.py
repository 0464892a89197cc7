"""What was done to the input, in sentences, for a run's plan and its Method paragraph."""

from pathlib import Path

from babylm.config import DataConfig
from babylm.data.removal import removal_pattern


def describe_manipulations(data: DataConfig, dose_is_reached: bool = True) -> list[str]:
    sentences = []
    for amount, unit in ((data.train_words, "words"), (data.train_tokens, "tokens")):
        if amount:
            sentences.append(f"The training text was cut to a budget of {amount:,} {unit}.")
    pattern, is_control = removal_pattern(data)
    if pattern:
        if pattern.startswith("@"):
            pattern = f"@{Path(pattern[1:]).name}, a list of utterances"
        if data.match_in != "text":
            pattern += f" in {data.match_in}"
        if is_control:
            removal = (
                f"This was the control for removing the pattern {pattern}: training left out as "
                "many other utterances, of the same lengths"
            )
        else:
            removal = f"Training left out every utterance that matched the pattern {pattern}"
        sentences.append(f"{removal} (Misra and Mahowald 2024).")
    if data.mix:
        shares = ", ".join(f"{100 * share:.3g}%" for share in data.mix_share)
        sentences.append(
            f"A second corpus, {Path(data.mix).name}, took the place of this share of the words, "
            f"stage by stage: {shares}. The last share held for any later stages."
        )
        if data.order != "age":
            sentences.append(
                f"Those shares were set in age order, and the text was then {data.order}."
            )
    if data.add:
        dose = "once each" if data.add_count is None else f"{data.add_count:,} times in all"
        stage = f"stage {data.add_stage}" if data.add_stage else "the last stage"
        added = f"Sentences from {Path(data.add).name} were"
        if dose_is_reached:
            sentences.append(
                f"{added} heard {dose}, spread evenly over {stage}, each in place of an utterance "
                "of about its length."
            )
        else:
            sentences.append(
                f"{added} due in {stage}, but training stopped before they were heard."
            )
    if data.new_words:
        sentences.append(f"These words had tokens of their own: {', '.join(data.new_words)}.")
    if data.transform:
        sentences.append(
            f"The words of every utterance and test sentence were moved by the transform "
            f"{data.transform} (after Kallini et al. 2024)."
        )
    return sentences
