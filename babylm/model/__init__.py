"""Tensors in, tensors out.

Shape letters: T tokens in the batch, K tokens kept for a loss or a score, D width, V vocabulary,
C candidates of a sampled softmax, S slots in all grids,
B rows in a grid, L slots in a row, H heads, E width of a head.
"""
