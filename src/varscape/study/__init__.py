"""Study file → independent runs → executor → store → results."""
