"""Running the outside tools whose output is recorded. `recorders` lists them."""
