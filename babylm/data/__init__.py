"""From a corpus's files to training examples.

The two papers need tokenizer.py, stages.py, sequences.py, masking.py and swaps.py. The rest gets a
real corpus ready for those, and prepare.py joins it all up:

    read       corpus.py, read_*.py       files become transcripts, and then speech.py's table
    choose     select.py, sources.py      the speakers, languages and ages that are wanted
    tokenize   prepare.py, stems.py       a tokenizer is learned or loaded
    change     steps.py, doses.py         filters, removals, budgets, mixes, doses and transforms
"""
