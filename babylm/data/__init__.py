"""From files to batches.

files -> transcripts -> corpus -> token ids -> stages -> examples
         chat.py        corpus.py prepare.py   stages.py masking.py
         childes_db.py                                   swaps.py
         table.py, lines.py, prose.py, synthetic.py
"""
