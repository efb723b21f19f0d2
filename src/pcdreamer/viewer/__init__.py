"""The page that `pcdreamer view` serves."""
