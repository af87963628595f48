"""CSV files as spreadsheets and scripts save them: a log of transitions, or a transition matrix."""
