"""One call of `explain`: from rows to verified answers.

A `Task` pairs the rows with the settings. `engine` cuts them into chunks, `solving` states and
solves each chunk's problem, and `verification` puts the answers to the user's model and to every
rule.
"""
