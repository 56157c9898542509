"""OpenIE relations: the type, the extractor, selection and the CaRB measure."""
