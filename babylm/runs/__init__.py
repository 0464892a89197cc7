"""A run's folder.

folder.py       its files: the settings, the log and the checkpoints
checkpoint.py   what a .pt file holds, and the check that the model's code has not changed
text.py         text.npz, which holds all that the run hears and holds out
results.py      the CSV files in results/
trained.py      a model that is ready to be tested
roberta.py      importing and exporting RoBERTa's format
"""
