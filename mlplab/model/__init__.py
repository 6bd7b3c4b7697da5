"""What a network is, without torch.

- `architecture` lists a network's operations, with the names and shapes of their parameters.
- `activations`, `initializers`, `optimizers`, `losses` and `tasks` are the catalogue: one record
  for each choice that the settings offer.
- `inference` runs an architecture in NumPy. It is the only module here that loads NumPy.

The settings, the engine, `predict`, the exports and the diagnosis all read these.
"""
