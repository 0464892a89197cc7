"""Conditions x seeds -> runs -> comparisons.

plan.py      what study.json keeps; merge.py adds a command to it, and factors.py expands --vary
check.py     tries the plan before anything trains, and cost.py estimates its time
cell.py      one condition with one seed: train, then test. workers.py runs several side by side.
kept.py      the cells' rows and items; facts.py finds what else differs between cells
compare.py   paired t-tests over seeds; effects.py has trends and interactions
sentences.py puts those in words, and gather.py writes the CSV files and the report
conduct.py   takes a study from its plan to there
"""
