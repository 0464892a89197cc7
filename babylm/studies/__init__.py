"""Conditions x seeds -> runs -> comparisons.

plan.py      what was asked for, as study.json keeps it; check.py tries it before anything trains
cell.py      one condition with one seed: train, then test. workers.py runs several side by side.
compare.py   paired t-tests over seeds; sentences.py puts them in words
gather.py    the CSV files and the report; conduct.py takes a study from its plan to there
"""
