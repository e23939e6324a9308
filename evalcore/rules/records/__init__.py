"""What the ledger keeps: frozen values that load without NumPy or pandas."""
