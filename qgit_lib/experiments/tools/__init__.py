"""Tools whose output is recorded, so that the notebooks need none of them. `catalogue` lists them."""
