"""AllenNLP's neural OpenIE tagger, which runs in an environment of its own."""
