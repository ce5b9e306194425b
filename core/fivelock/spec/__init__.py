"""What people declare, and the words that every layer shares. Internal; `fivelock` exports the public names."""
