"""The things a user can ask for. Verbs compute and never print."""
