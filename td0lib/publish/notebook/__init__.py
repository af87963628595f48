"""What a notebook displays besides its checks: text, tables, figures and charts."""
