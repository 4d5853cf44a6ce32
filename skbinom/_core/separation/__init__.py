"""Whether the maximum likelihood estimate exists."""
