"""Figures, drawings of models, and the HTML report."""
