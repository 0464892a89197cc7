from types import SimpleNamespace

from babylm import timing


def test_the_time_estimate_is_corrected(monkeypatch, capsys):
    clock, guess = SimpleNamespace(now=0.0), timing.TimeEstimate()
    monkeypatch.setattr(timing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    for left in range(6000, 0, -1):
        clock.now += 2 if left > 5996 else 0.05
        guess.update(left)
    first, *_, last = said = capsys.readouterr().err.splitlines()
    assert "3.3 h" in first and "about 5 min" in last and len(said) <= 3


def test_a_stages_tests_do_not_count_as_slow_steps(monkeypatch, capsys):
    clock, guess = SimpleNamespace(now=0.0), timing.TimeEstimate()
    monkeypatch.setattr(timing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    for left in range(4000, 0, -1):
        clock.now += 0.5
        guess.update(left)
        if left == 3800:
            guess.pause()
            clock.now += 25
    assert capsys.readouterr().err.splitlines() == ["About 33 min of training to go (3,990 steps)."]
