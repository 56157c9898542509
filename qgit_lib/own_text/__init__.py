"""Users' own files, read as people save them."""
