"""A quiz: choosing its questions, reading a corrected one back, and handing it out."""
