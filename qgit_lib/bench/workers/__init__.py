"""What runs in the processes that are timed. The toolkits' files run under their own, older, Python."""
