"""The box in which a page states a result, with its LaTeX and its BibTeX entry."""
