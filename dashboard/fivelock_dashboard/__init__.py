"""The Streamlit dashboard. Internal: run it with `fivelock-dashboard`."""
