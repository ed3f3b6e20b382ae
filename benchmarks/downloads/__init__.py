"""Seeded competition downloads with known answers, and an examiner that scores Outfold on them.

Only `examiner` imports Outfold: the rest imitates organisers, whatever Outfold can read.
"""
