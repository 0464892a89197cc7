"""From files to examples. prepare.py joins up the first four.

read        readers/, corpus.py         files -> transcripts -> speech.py's table, which is cached
steps       sources.py, steps.py        select, split, filter, remove, budget, mix, add, transform
tokenize    vocabulary.py               what the steps leave, as BPE tokens or as stems
stages      stages.py                   each age's text, in order, which the run then keeps
batches     batches.py                  what each step hears, with any dose swapped in
examples    masking.py, swaps.py        what an objective shows the model
"""
