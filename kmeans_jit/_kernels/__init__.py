"""Compiled code: the compile policy, the thread launcher, vectors, distance tiles and sums."""
