"""Studies: train some conditions on several seeds, and compare them. Start with study.py.

plan.py        what study.json keeps, and how a command adds to it
check.py       tries the plan before anything trains; cost.py estimates its time
cell.py        trains and tests one condition with one seed; workers.py runs several at once
gather.py      collects the cells' results, and writes the tables and the report
compare.py     the statistics; confounds.py finds what else differs between conditions
answer.py      the final table and sentence
"""
