"""What is built on other people's models, from the hub, and the files of trained models."""
