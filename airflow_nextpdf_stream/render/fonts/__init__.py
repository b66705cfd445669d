"""Which fonts there are, for every kind of template."""
