"""Questions to a store: selections, summaries, comparisons, and tables of them."""
