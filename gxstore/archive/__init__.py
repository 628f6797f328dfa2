"""Cells and nodes as a fold over events. Nothing here decides what a search does next."""
