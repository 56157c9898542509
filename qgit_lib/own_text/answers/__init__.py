"""What in a text is worth asking about: its sentences, its terms, and the phrases that may be answers."""
