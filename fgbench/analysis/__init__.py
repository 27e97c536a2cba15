"""What results mean: their errors against a truth."""
