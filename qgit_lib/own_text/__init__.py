"""Users' own text: reading their files, asking about them, training on them and scoring them."""
