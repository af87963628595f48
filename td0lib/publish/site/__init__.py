"""Building the site from the executed notebooks."""
