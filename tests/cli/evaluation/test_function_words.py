from babylm.tables import read_csv


def test_the_list_picks_words_from_held_out_text(babylm, run):
    babylm("evaluate", "function-words", "--stage", 3, "--limit", 30)
    words = [item["word"] for item in read_csv(next((run / "results/function-words").iterdir()))]
    assert len(words) == 30 and "this" in words and "dog" not in words
