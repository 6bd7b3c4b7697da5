"""The mathematics of training, written by hand on torch tensors, without autograd.

Two conventions hold throughout:

- The first axis of a tensor is the network. Networks of one shape train together as a *stack*,
  each is a *member* of it, and a single run is a stack of one.
- A batch is laid out as in the textbook's z = Wx, with one column for each example:
  [networks, units, rows]. `rows` is the batch size, named for the rows of the data set.

Read in this order:

1. `layers` and `activations`: each forward pass beside its backward pass.
2. `network`: the weights, and the layers chained for one batch.
3. `losses`: each loss beside its gradient.
4. `optimizers` and `schedules`: the update rules and the learning rate.

`layout`, `products`, `dropout` and `counter_random` make these quick, and can be left for later.
Then `mlplab.training` puts them together into a step, an epoch and a run.
"""
