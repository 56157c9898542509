"""One run of a question model: its settings and pack, training with checkpoints, decoding and recording."""
