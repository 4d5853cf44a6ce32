"""The estimators: each validates, delegates to the core, and stores plain values."""
