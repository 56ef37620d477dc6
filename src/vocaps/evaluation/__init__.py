"""Scoring a model or a recipe: protocols, the leak audit, metrics and the report."""
