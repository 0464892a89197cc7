"""A run's folder.

folder.py       its files: the settings, the log and the checkpoints
checkpoint.py   what a .pt file holds; answers.py checks that today's code is still its model
text.py         text.npz, which holds all that the run hears and holds out
results.py      the CSV files in results/
trained.py      a model that is ready to be tested
roberta.py      RoBERTa's format, in and out
"""
