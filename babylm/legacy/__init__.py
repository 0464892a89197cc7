"""Only for programs and runs of earlier releases. Nothing here is needed to understand the rest.

moved.py     where each old import path now leads
names.py     old functions that the package no longer uses itself
kernels.py   with onednn.py, quicker forms of torch's functions that training once used
reading.py   `data.reading_rules=1`, with chat.py: how older runs read their corpora
"""
