"""Which speech taught it? Many small runs each leave out half of some kinds of speech.

design.py   which run hears which kinds, and the effects that follow from their scores
screen.py   training those runs, and the answer
"""
