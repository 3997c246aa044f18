"""The steps of an audit, which `fix` repeats before and after its edit."""
