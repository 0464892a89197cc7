"""From files to examples.

read        readers/, corpus.py         files -> transcripts -> speech.py's table, which is cached
tokenize    prepare.py, vocabulary.py   the chosen speakers and ages, as BPE tokens or as stems
steps       steps.py                    select, split, filter, budget, remove, mix, add, transform
stages      stages.py                   each age's text, in order, which the run then keeps
batches     batches.py                  what each step hears, with any dose swapped in
examples    masking.py, swaps.py        what an objective shows the model
"""
