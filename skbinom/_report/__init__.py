"""Tables and the summaries around them."""
