"""Finding templates and the files that they need, and the built-in templates."""
