"""Inside the model: what it represents, and which of its parts do the work.

streams.py   reading and replacing what a layer puts out, on which the others are built
probe.py     can a label be read from a word's vector?
ablate.py    how much of an effect is lost without one head?
patch.py     which layer and region carry it?
tests.py     the pairs or contrasts that those two are given
"""
