"""Reading users' files as rows. `files` chooses the reader for each format."""
