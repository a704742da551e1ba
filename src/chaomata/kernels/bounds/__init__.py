"""Compiled helpers for proofs."""
