from helpers import values_of


def test_the_command_line_scores_an_export_as_it_does_the_run(babylm, run):
    babylm("evaluate", "export", "--out", "out")
    sources = ["--model", "out"], ["--stage", 3]
    scores = [babylm("evaluate", "pairs", *s, "--limit", 5, "--json").json() for s in sources]
    exported, own = map(values_of, scores)  # Only the run has its text, to count what was heard.
    assert ("all", "accuracy") in exported and exported.items() <= own.items()
