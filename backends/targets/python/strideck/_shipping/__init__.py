"""Sends a test's functions and tensors to the workers, as they are at that moment."""
