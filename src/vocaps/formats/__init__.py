"""Text and picture formats, each with its reader beside its writer."""
