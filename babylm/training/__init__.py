"""Training. Read loop.py first: it is the whole algorithm.

start.py        where it starts: new weights, or a run's last checkpoint
objectives.py   what the model is asked, with word_order.py; registry.py lists them
optimizer.py    the update, by AdamW or by muon.py
recorder.py     the log, the progress bar and the saves

average.py, sampled.py and distributed.py each serve one line of the loop.
"""
