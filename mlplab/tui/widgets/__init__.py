"""The parts of the playground: the form on one side, views of the run on the other."""
