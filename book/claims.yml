# Each statement, the notebook that checks it, and the verdict expected. The build derives each verdict and fails
# on any difference. What a theorem, lemma or corollary uses comes from its closed proof; the others list it here.
- {id: section-2, title: Section 2, about: "The set-up: A, b, θ* and the noise", notebook: section_2, verdict: holds}
- {id: lemma-4.1, title: Lemma 4.1, about: Products of one-step factors, notebook: lemma_4_1, verdict: statement-repaired}
- {id: theorem-4.2, title: Theorem 4.2, about: Mean-square error for any steps, notebook: theorem_4_2, verdict: statement-repaired}
- {id: theorem-4.3, title: Theorem 4.3, about: Mean-square error for polynomial steps, notebook: theorem_4_3, verdict: proof-repaired}
- {id: theorem-3.1, title: Theorem 3.1, about: The expected rate, notebook: theorem_3_1, verdict: holds}
- {id: remark-3.2, title: Remark 3.2, about: The trade-off in σ, notebook: theorem_3_1, uses: [theorem-3.1], verdict: holds}
- {id: remark-3.3, title: Remark 3.3, about: Noise limits large steps, notebook: theorem_3_1, uses: [theorem-3.1], verdict: holds}
- {id: remark-3.4, title: Remark 3.4, about: Steps need not be square-summable, notebook: theorem_3_1, uses: [theorem-3.1], verdict: holds}
- {id: lemma-5.1, title: Lemma 5.1, about: The noise grows at most linearly, notebook: lemma_5_1, verdict: holds}
- {id: remark-5.2, title: Remark 5.2, about: A sure bound on the squared noise, notebook: lemma_5_1, uses: [section-2], verdict: holds}
- {id: lemma-5.4, title: Lemma 5.4, about: The iterates grow at most linearly, notebook: lemma_5_4, verdict: holds}
- {id: corollary-5.5, title: Corollary 5.5, about: The worst-case noise, notebook: lemma_5_1, verdict: holds}
- {id: lemma-A.1, title: Lemma A.1, about: Variation of parameters, notebook: lemma_A_1, verdict: holds}
- {id: corollary-5.3, title: Corollary 5.3, about: "The error splits into ODE, discretization and noise terms", notebook: lemma_A_1, verdict: holds}
- {id: lemma-5.6, title: Lemma 5.6, about: The failure event splits in two, notebook: lemma_5_6, verdict: holds}
- {id: lemma-5.7, title: Lemma 5.7, about: The discretization error, notebook: lemma_5_7, verdict: holds}
- {id: lemma-5.8, title: Lemma 5.8, about: The noise concentrates, notebook: lemma_5_8, verdict: holds}
- {id: lemma-5.9, title: Lemma 5.9, about: Leaving the large ball is unlikely, notebook: lemma_5_9, verdict: proof-repaired}
- {id: lemma-B.1, title: Lemma B.1, about: Missing the small ball is unlikely, notebook: lemma_B_1, verdict: statement-repaired}
- {id: theorem-3.5, title: Theorem 3.5, about: The concentration bound, notebook: theorem_3_5, verdict: proof-repaired}
- {id: theorem-3.6, title: Theorem 3.6, about: The high-probability rate, notebook: theorem_3_6, verdict: holds}
- {id: remark-3.7, title: Remark 3.7, about: How the rate depends on λ, notebook: theorem_3_6, uses: [theorem-3.6], verdict: holds}
- {id: section-6, title: Section 6, about: The example with a singular A, notebook: section_6, uses: [section-2, theorem-3.1], verdict: statement-repaired}

# Beyond the paper.
- {id: closed-form, title: Closed-form bound, about: A mean-square bound to quote, notebook: mse_bound, uses: [section-2], beyond: true, verdict: holds}
- {id: mse-bound, title: Sharp bound, about: The bound that mse_bound computes, notebook: mse_bound, uses: [section-2], beyond: true, verdict: holds}
- {id: harmonic-envelope, title: Harmonic steps, about: An envelope for the paper's step, notebook: harmonic_steps, uses: [section-2], beyond: true, verdict: holds}
- {id: scalar-envelope, title: Scalar envelope, about: An envelope for any exponent, notebook: scalar_envelope, uses: [section-2], beyond: true, verdict: holds}
- {id: moment-enclosures, title: Moment enclosures, about: The mean and the covariance, notebook: moment_enclosures, uses: [scalar-envelope], beyond: true, verdict: holds}
- {id: samples-needed, title: Samples needed, about: A sample size from Gaussian moments, notebook: samples_needed, uses: [moment-enclosures, scalar-envelope], beyond: true, verdict: holds}
- {id: later-results, title: Later results, about: Published bounds against the exact error, notebook: later_results, beyond: true, verdict: holds}
- {id: far-horizon, title: Far horizon, about: When the asymptotic rate applies, notebook: far_horizon, uses: [remark-3.3], beyond: true, verdict: holds}
- {id: markov-sampling, title: Markov samples, about: One trajectory in place of iid samples, finding: the paper's bound can fail, notebook: assumptions_fail, uses: [section-2], beyond: true, verdict: holds}
- {id: off-policy, title: Off-policy weights, about: Baird's example diverges, finding: TD(0) can diverge, notebook: assumptions_fail, uses: [section-2], beyond: true, verdict: holds}
