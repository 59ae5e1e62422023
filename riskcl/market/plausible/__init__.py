"""Whether levels, moves and terms are plausible, for every source of them.

What is impossible, or almost surely in other units, is refused. What is only doubtful gets a warning.
"""
