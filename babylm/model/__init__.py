"""Tensors in, tensors out.

Shape letters: T tokens in the batch, K tokens kept for a loss or a score, D width, V vocabulary,
B sentences in a grid, L the grid's longest sentence, H heads, E width of a head.
"""
