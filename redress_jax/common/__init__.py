"""Plumbing that every wing may use: checks, notices, words, limits and safe writing."""
