"""Each numerical bound of the paper, as a function of the number of updates."""
