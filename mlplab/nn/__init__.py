"""Training, written out by hand on torch tensors, for a stack of networks at once.

Two conventions run through the engine:

- The first axis of a tensor is the network. One run is a stack of one.
- A batch is laid out as in the textbook's z = Wx, one column for each example:
  [networks, units, rows].

Read `layers`, `objectives` and `optimizers` for the mathematics, `block` for a training step, and
`loop` for a whole run.
"""
