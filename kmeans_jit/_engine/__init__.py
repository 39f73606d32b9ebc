"""The Python driver: options, seeding, the one iteration loop, mini-batches and refinement."""
