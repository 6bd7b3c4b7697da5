"""From data to recorded runs, built on the mathematics of `mlplab.nn`.

Read from the inside out:

1. `stack`: the networks that train together, with their loss, optimizer and data.
2. `step_chunk`: one training step, and a chunk of them that share their set-up.
3. `stepper`: which rows and learning rate each step gets.
4. `trainer`: the loop over epochs, with validation, early stopping and checkpoints.
5. `train`: the entry point, which loads the data, chooses a device and records any failure.

`control` pauses, steers and stops a run between chunks, and `member` keeps one run's records.
`evaluation`, `probes` and `baselines` measure. `hardware` chooses and checks the device.
"""
