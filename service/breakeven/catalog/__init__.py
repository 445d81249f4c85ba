"""Gives the models' values ids, references and history, and holds the starter set."""
