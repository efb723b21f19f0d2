"""Scoring a model on a dataset, or results against truths. docs/evaluation.md gives the protocol."""
