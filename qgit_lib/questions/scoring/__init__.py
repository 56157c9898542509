"""The COCO caption metrics, under both protocols of the question generation literature."""
