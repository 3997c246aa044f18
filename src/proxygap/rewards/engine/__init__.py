"""Everything that needs torch. Imported only when a model must run."""
