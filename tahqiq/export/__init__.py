"""This package writes a published dataset in the formats that trainers read."""
