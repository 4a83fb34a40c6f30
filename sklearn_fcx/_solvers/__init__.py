"""Find the cheapest plan for each row of a `Problem`. No pandas, and no torch.

A solver is a list of steps, which share one `SearchState`. `boxes` proves, `climb` searches a model
that is read, and `search` needs only scores.
"""
