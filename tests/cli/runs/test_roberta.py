def test_the_command_line_scores_an_export_as_it_does_the_run(babylm, run):
    babylm("evaluate", "export", "--out", "out")
    sources = ["--model", "out"], ["--stage", 3]
    scores = [babylm("evaluate", "pairs", *s, "--limit", 5, "--json").json() for s in sources]
    assert [row["value"] for row in scores[0]] == [row["value"] for row in scores[1]]
