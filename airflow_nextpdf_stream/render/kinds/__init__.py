"""The kinds of template that another renderer draws. The YAML kind is ``layout``."""
