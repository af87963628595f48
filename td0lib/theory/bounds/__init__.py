"""The sharper bounds that the book proves, behind `mse_bound` and `samples_needed`."""
