"""Gives the Quran's text in each riwaya and each numbering."""
