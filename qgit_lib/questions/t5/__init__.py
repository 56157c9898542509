"""A pretrained T5, tuned with LoRA to write questions."""
