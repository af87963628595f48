format: jb-book
root: book/index
parts:
  - caption: Start here
    chapters:
      - file: notebooks/primer
      - file: book/map
      - file: book/errata
      - file: book/trust
      - file: notebooks/section_2
  - caption: The mean-square rate
    chapters:
      - file: notebooks/lemma_4_1
      - file: notebooks/theorem_4_2
      - file: notebooks/theorem_4_3
      - file: notebooks/theorem_3_1
  - caption: The concentration bound
    chapters:
      - file: notebooks/outline
      - file: notebooks/lemma_5_4
      - file: notebooks/lemma_5_1
      - file: notebooks/lemma_A_1
      - file: notebooks/lemma_5_6
      - file: notebooks/lemma_5_7
      - file: notebooks/lemma_5_8
      - file: notebooks/lemma_5_9
      - file: notebooks/lemma_B_1
      - file: notebooks/theorem_3_5
      - file: notebooks/theorem_3_6
  - caption: Sharper bounds
    chapters:
      - file: notebooks/sample_sizes
      - file: notebooks/mse_bound
      - file: notebooks/samples_needed
      - file: notebooks/moment_enclosures
      - file: notebooks/scalar_envelope
      - file: notebooks/harmonic_steps
      - file: notebooks/later_results
  - caption: Where the theory ends
    chapters:
      - file: notebooks/section_6
      - file: notebooks/far_horizon
      - file: notebooks/assumptions_fail
  - caption: Your own problem
    chapters:
      - file: notebooks/tutorial
      - file: notebooks/mountain_car
      - file: book/manual/running
      - file: book/manual/problems
      - file: book/manual/chains
      - file: book/manual/files
      - file: book/manual/report
      - file: book/manual/simulation
      - file: book/manual/mse_bound
      - file: book/manual/samples_needed
      - file: book/manual/estimate_sample_size
      - file: book/manual/paper_bounds
      - file: book/manual/conjectures
      - file: notebooks/counterexample_search
      - file: book/manual/commands
      - file: book/manual/benchmarks
      - file: book/manual/tightness
  - caption: Reference
    chapters:
      - file: book/notation
      - file: book/equations
      - file: book/catalog
      - file: book/axioms
      - file: book/manual/api
      - file: book/bibliography
      - file: book/colophon
