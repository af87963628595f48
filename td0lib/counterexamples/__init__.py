"""The search for a problem on which a conjectured bound fails."""
