"""Choosing and checking a device, and what is particular to CPUs, CUDA and MPS."""
