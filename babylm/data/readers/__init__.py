"""One file per format. A reader only reads: it keeps every speaker, and select.py chooses."""
