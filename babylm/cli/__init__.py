"""The ways in: the command line, and the same commands as Python functions.

Only this folder joins the core to report/ and lab/. Without lab/, the two papers' commands work.
"""
