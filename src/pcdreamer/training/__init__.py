"""Training: simulated examples, losses and the loop."""
