"""`evaluate.py export`: a model as a folder that transformers loads, where babylm is not installed.

folder.py                     chooses the format, and writes the folder
own_code.py                   the format for any model: a copy of its source, and a wrapper
modeling_babylm.py.template   that wrapper. It imports transformers, so only the folder runs it.
card.py                       the model card, which says how it was trained and how it scored

The papers' model needs no code of its own, since it fits RoBERTa's format. See runs/roberta.py.
"""
