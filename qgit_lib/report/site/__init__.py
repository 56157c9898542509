"""The site: running the notebooks, and writing their pages, the index and the answers."""
