"""Confidence limits for the number of samples that TD(0) needs.

The exit count of a run is the first iteration from which it stays within epsilon of theta*. The
true sample size N* is the 1 - delta quantile of that count. A simulation sees exit counts up to its
horizon only, so `samples_needed` bounds the probability of any later exit.
"""
