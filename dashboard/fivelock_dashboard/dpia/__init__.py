"""The impact assessment: its questionnaire, the ledger behind it, and checking an issued report."""
