"""The pages that show public facts only."""
