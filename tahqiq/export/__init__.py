"""A published dataset in the formats that trainers read."""
