"""Pictures of a network. A worker computes each as numbers, and a front end renders those."""
