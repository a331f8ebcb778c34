"""The Quran's text in Hafs and Warsh, in both numberings."""
