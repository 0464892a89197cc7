"""Reading a corpus from text files: an utterance on each line, or running prose."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from babylm.config import DataConfig
from babylm.data.letters import PHONEMES
from babylm.data.read_chat import chat_transcripts, chat_utterance
from babylm.data.transcript import DAYS_PER_MONTH, Transcript, Utterance, flaw_of, role_named
from babylm.files import File
from babylm.messages import UserError

# One utterance a line. `age_N` in the file's name means ages N to N + 1, as in Shah's files.
#
# The BabyLM challenge's files are lines too, with CHAT's speakers and a title for each transcript.

AGE = re.compile(r"(?<![a-z])age_(\d+)", re.IGNORECASE)  # but not page_3
_AND_MONTHS = re.compile(r"(?:;|y|_?y(?:ears?|rs?)?_?(?=\d+_?m))(\d+)")  # 2;06, 2y6
_UNIT = re.compile(r"([.,]\d+)?(?:(?:-|_|_to_)\d+)?[ _-]?([a-z]*)")  # 3-6_months
_NUMBERED = re.compile(r"[ _-](?:day|week|month)[ _-]?\d")  # age_2_day_1 is no age in days
_MONTHS_IN = dict.fromkeys(["month", "months", "mo", "mos", "mth", "mths"], 1.0)
_MONTHS_IN |= dict.fromkeys(["week", "weeks", "wk", "wks"], 7 / DAYS_PER_MONTH)
_MONTHS_IN |= dict.fromkeys(["day", "days"], 1 / DAYS_PER_MONTH)
TITLE = re.compile(r"(?:(?:= ?)+(?=.*=$)|#+ )(.*?)(?: ?=)*")  # as in a wiki, or in Markdown
_TAG = re.compile(
    r"""(?: [\[(]? [\d:.,]+ [\])]? \s+ )?      # perhaps a time, or the line's number
    (?: \[ (?P<bracketed> [^\W\d][\w. -]* ) \] :?  # [Mother]
      | (?P<name> [^\W\d][\w.-]* (?:[ ]\w+)? )     # or Mother, or Speaker 2,
        (?: [ ]* \( [^)]* \) )?                    # perhaps with (laughing),
        (?: [ ]* [:：] (?!\d\d) | \t | [ ][-–—][ ] )  # and then a colon, a tab or a dash
    ) \s* (?P<said> .* )""",
    re.VERBOSE,
)
SPEAKER = re.compile(r"(\*\w+|CHI|MOT|FAT|INV|BRO|SIS):\s*(.*)")


def lines_transcripts(
    file: File, settings: DataConfig, left_out: Counter[str], titles: re.Pattern[str] = TITLE
) -> Iterator[Transcript]:
    lines = [line.strip() for line in file.lines() if line.strip()]
    if any(line.startswith(("@Participants:", "@ID:")) for line in lines[:20]):
        yield from chat_transcripts(file, settings, left_out)  # saved as .txt
        return
    marked_up = any(SPEAKER.match(line) or titles.fullmatch(line) for line in lines)
    tagged = _has_speakers_tags(lines)
    if settings.tokenizer == PHONEMES:  # A line may start with # or si: as with any other sounds.
        marked_up = tagged = False
    parts: dict[str, list[Utterance | str]] = {}
    name, age = file.name, age_in_name(file)
    speaker = ""  # A line with no tag goes on with the last speaker's turn.
    for line in lines:
        if marked_up and (title := titles.fullmatch(line)):
            name, speaker = f"{file.name}/{title[1]}", ""
        elif marked_up and line.startswith(("[", "%", "@")):
            left_out["not speech"] += 1
        elif marked_up and (said := SPEAKER.match(line)):
            speaker = role_named(said[1])
            utterance = chat_utterance(said[2], speaker, "", settings.as_spoken)
            parts.setdefault(name, []).append(utterance)
        elif tagged:
            if tag := _TAG.fullmatch(line):
                speaker, line = role_named(tag["name"] or tag["bracketed"]), tag["said"]
            if line:
                utterance = Utterance(line, speaker, flaw=flaw_of(line))
                parts.setdefault(name, []).append(utterance)
        elif flaw := flaw_of(line):
            parts.setdefault(name, []).append(Utterance(line, flaw=flaw))
        else:
            parts.setdefault(name, []).append(line)
    for name, utterances in parts.items():
        yield Transcript(name, utterances, age, "undated" if age is None else "months")


def _has_speakers_tags(lines: list[str]) -> bool:
    """Do most lines start with a speaker, or many? One `look: a dog` is only speech."""
    tags = [tag for tag in map(_TAG.fullmatch, lines) if tag]
    if 2 * len(tags) > len(lines):
        return len(tags) > 1 or ":\t" in lines[0]
    speakers = {tag["name"] or tag["bracketed"] for tag in tags}
    few_speakers = 1 < len(speakers) <= max(2, len(tags) / 2)
    return few_speakers and 5 * len(tags) >= len(lines)  # Each turn then takes several lines.


def age_in_name(file: File) -> float | None:
    """Months. The number is in years unless the name says otherwise; of a range, its start."""
    match = AGE.search(file.stem)
    if not match:
        return None
    rest = file.stem[match.end() :].lower()
    if months := _AND_MONTHS.match(rest):
        return 12 * int(match[1]) + int(months[1])
    fraction, unit = found.groups("") if (found := _UNIT.match(rest)) else ("", "")
    fraction, unit = fraction.replace(",", "."), "" if _NUMBERED.match(rest) else unit
    if unit in ("m", "w", "d"):
        raise UserError(
            f"{file.name} has `{unit}` after its age, which may or may not be a unit. Rename it "
            f"with `age_{match[1]}_years`, or with `_months`, `_weeks` or `_days`."
        )
    return float(match[1] + fraction) * _MONTHS_IN.get(unit, 12)


# Books and other running text, for Fung et al.: each file is a document, split into sentences.

WRAP_WIDTH = 200  # no one wraps wider, so a longer line is a whole paragraph
END = re.compile(r"""[.?!…][’”'")\]_]{0,4} (?=[‘“'"(\[_]{0,4}(\w))""")
ABBREVIATION = re.compile(r"\b(?:Mr|Mrs|Ms|Messrs|Dr|St|Mt|Prof|Rev|Capt|Col|Gen|[A-HJ-Z])\.$")


def read_prose(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    sentences = [s for paragraph in paragraphs(file.lines()) for s in split_sentences(paragraph)]
    yield Transcript(file.name, sentences, unit="undated")


def paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Undo hard wrapping: a paragraph ends at a blank line, or with a line too long to wrap."""
    for filled, group in groupby(map(str.strip, lines), key=bool):
        parts: list[str] = []
        if filled:
            for line in group:
                if parts and re.search(r"[^\W\d]-$", parts[-1][-2:]):  # waistcoat-/pocket
                    parts[-1] += line
                else:
                    parts.append(line)
                if len(line) > WRAP_WIDTH:
                    yield " ".join(parts)
                    parts = []
        if parts:
            yield " ".join(parts)


def split_sentences(paragraph: str) -> Iterator[str]:
    """Split where a final mark meets a capital, but not in `Mr. Toad` or `"Oh!" said Alice`."""
    text = " ".join(paragraph.replace("_", "").split())  # plain-text books mark _italics_
    start = 0
    for end in END.finditer(text):
        before = text[max(start, end.start() - 8) : end.start() + 1]
        if not end[1].islower() and not ABBREVIATION.search(before):
            yield text[start : end.end() - 1]
            start = end.end()
    yield text[start:]
