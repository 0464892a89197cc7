"""Conditions x seeds -> runs -> comparisons. Read conduct.py first.

plan.py      what study.json keeps; merge.py adds a command to it, and factors.py expands --vary
check.py     tries the plan before anything trains, and cost.py estimates its time
cell.py      one condition with one seed: train, then test. workers.py runs several side by side.
sharing.py   a stage that another cell has trained is copied
rows.py      the cells' results, from their own CSV files; facts.py finds what else differs
compare.py   paired t-tests over seeds; effects.py has trends and interactions
answer.py    one table and one sentence; gather.py writes the CSV files and the report
"""
