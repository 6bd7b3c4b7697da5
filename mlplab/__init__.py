"""A terminal playground for multilayer perceptrons."""
