"""How well, and how fast, each trait is measured in free text."""
