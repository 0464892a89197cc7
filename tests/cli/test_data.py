from helpers import SAMPLES


def test_inspect_counts_words_and_what_is_left_out(babylm):
    assert babylm("data", "inspect", SAMPLES / "chat", "--json").json() == {
        "stages": [
            {"stage": 2, "transcripts": 1, "utterances": 4, "words": 18},
            {"stage": 3, "transcripts": 1, "utterances": 4, "words": 20},
        ],
        "left_out": {"speaker's role": 2, "unintelligible": 1},
    }


def test_inspect_prints_the_text_under_other_settings(babylm):
    flags = ["--text", "--set", "data.exclude_roles=Mother,Father"]
    assert babylm("data", "inspect", SAMPLES / "chat", *flags).out == "2\tball .\n3\tyes .\n"
