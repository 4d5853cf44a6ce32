"""The questions that `analyze` answers, a file each."""
