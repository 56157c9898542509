"""Questions about anyone's text: finding or proposing the answer, and typing the question out."""
