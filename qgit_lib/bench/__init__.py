"""`qgit bench`: how fast each step runs here, beside the toolkits that are installed."""
