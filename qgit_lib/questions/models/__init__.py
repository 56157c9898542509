"""The question generators, one file a system."""
