"""Notes in Markdown, and the search over them."""
