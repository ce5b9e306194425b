"""The officer's pages. They show public facts only."""
