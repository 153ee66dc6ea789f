"""The outputs of a model: whose each row is, what it stands for, and what was decided."""
