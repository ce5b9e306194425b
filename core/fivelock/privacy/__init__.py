"""The kernel: plans, noise, accounting and estimates. It does no I/O. Internal.

The guarantee rests on five files: `totals` (what may be asked of the rows, and its sensitivity), `scores` (the same
for choices), `noise`, `meter` (the only code that sees a total before its noise) and `accounting`. Everything else
works on public or already noisy values, so a fault there can cost accuracy but not privacy.
"""
