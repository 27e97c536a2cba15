"""Algorithms that run Markov chains."""
