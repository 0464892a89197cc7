"""Testing a model. scoring.py computes surprisals, and tasks.py lists the tests that use them.

A task returns rows of results. Drawing them is left to report/.
"""
