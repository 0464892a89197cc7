"""From files to examples. Each step has a file of its own, and prepare.py and stages.py chain them.

read        readers/, corpus.py   files -> transcripts of utterances -> speech.py's table, cached
select      select.py             by speaker, language, transcript and age
split       split.py              training, validation and test
tokenize    tokenizer.py          words -> token ids
remove      removal.py            a construction, or its matched control
order       order.py              by age, reversed or shuffled
examples    masking.py, swaps.py  what an objective shows the model
"""
