"""Training. loop.py is the algorithm, with objectives.py and optimizer.py.

registry.py   lists the objectives
trainer.py    runs the loop for train.py, with validation, logs and checkpoints
start.py      starts a new run or resumes one; summaries.py prints its plan and its scores

muon.py, sampled.py and distributed.py are options that the two papers do not need.
"""
