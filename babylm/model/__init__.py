"""The models. Start with batch.py and transformer.py.

In shapes, a batch has B rows of L tokens, of which K are kept for a prediction. D is the model's
width, and V the size of the vocabulary. There are H attention heads, each of width E.
"""
